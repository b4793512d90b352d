#include "capture/cpu_model.h"

#include <cpuid.h>
#include <stdio.h>
#include <string.h>

#define FIRST_BRAND_LEAF 0x80000002

void cpu_model_name(char name[CPU_MODEL_SIZE])
{
	unsigned words[13] = { 0 };

	for (unsigned i = 0; i < 12; i += 4)
		__get_cpuid(FIRST_BRAND_LEAF + i / 4, &words[i], &words[i + 1], &words[i + 2],
			    &words[i + 3]);

	const char *text = (const char *)words + strspn((const char *)words, " ");
	int length = (int)strlen(text);

	while (length && text[length - 1] == ' ')
		length--;
	snprintf(name, CPU_MODEL_SIZE, "%.*s", length, text);
}
