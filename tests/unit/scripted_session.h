/* A live session whose samples a test supplies. */
#pragma once

#include "session/session.h"

struct session *scripted_session_new(void);

/*
 * Queues samples for the next session_read. The stack is "comm;root;...;leaf", and must last until
 * then. A name that ends in "_[k]" is in the kernel. `pid` is also the tid.
 */
void scripted_session_add(struct session *session, uint32_t pid, const char *stack, unsigned count);

/* How often the catalog has been renewed. */
unsigned scripted_session_renewals(const struct session *session);
