#pragma once

#include <stdio.h>

#include "model/diagnosis.h"

void diagnosis_write_text(FILE *stream, const struct diagnosis *diagnosis);
int diagnosis_write_json(FILE *stream, const struct diagnosis *diagnosis, struct error *err);
