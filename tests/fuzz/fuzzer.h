/* Each NAME_fuzzer.c feeds one parser. A broken promise aborts, as a sanitizer's finding does. */
#pragma once

#include "model/sample.h"
#include "store/input.h"

/* NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

void require(bool promise);

/* Opens the bytes as a file, and silences the warnings about it. */
void open_bytes(struct input *input, const void *bytes, size_t size);

/* A sink, whose context is the catalog, that follows every id as a view would. */
int inspect_sample(void *catalog, const struct sample *sample, struct error *err);
