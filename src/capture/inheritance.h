/* What a command inherits from whoever started the profiler, though the profiler changes its own.
 */
#pragma once

/*
 * Notes the signal dispositions, the signal mask and the limits. A program calls it first of all.
 * Without it, as in the library, a command inherits whatever this process has at that time.
 */
void inheritance_remember(void);

/* Raises this process's limit on descriptors as far as it may, but not that of its commands. */
void inheritance_raise_descriptor_limit(void);

/* Puts back what was noted. It is safe between fork and exec. */
void inheritance_restore(void);
