#pragma once

#define CPU_MODEL_SIZE 49

/* The processor's own name for itself, or "". */
void cpu_model_name(char name[CPU_MODEL_SIZE]);
