/* Writes an experiment's figures. docs/overhead.md explains each. */
#pragma once

#include <stdio.h>

#include "bench/figures.h"

#define EMULATION_WARNING "this CPU is emulated, so these times mean nothing"

void results_write_text(FILE *stream, const struct experiment *experiment,
			const struct figures *figures);

int results_write_json(FILE *stream, const struct experiment *experiment,
		       const struct figures *figures, struct error *err);
