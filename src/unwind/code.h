/* What unwinding needs of one binary, worked out on first use and shared by all its processes. */
#pragma once

#include "binary/image_store.h"
#include "unwind/function_bounds.h"
#include "unwind/rule_table.h"

struct code {
	struct binary *binary;
	const struct rule_advisor *advisor;
	uint32_t module; /* in the current catalog; 0 until code_module adds it */
	uint32_t users;
	bool was_idle; /* it had no user at the last trim */
	bool has_rules, has_bounds;
	struct rule_table rules;
	struct function_bounds bounds;
	struct table audited;	/* the starts of functions whose unwind data has been checked */
	struct table call_fits; /* belongs to call_fit.c */
};

struct code_store {
	struct table codes;
	const struct rule_advisor *advisor;
};

void code_store_init(struct code_store *store, const struct rule_advisor *advisor);
void code_store_deinit(struct code_store *store);

/* Takes over the reference to the binary, and adds no user. NULL means no memory. */
struct code *code_store_get(struct code_store *store, struct binary *binary);

/*
 * Frees the code that has had no user since the last trim, after telling `freeing`, which may be
 * NULL. The delay keeps the rules of a program that is run over and over.
 */
void code_store_trim(struct code_store *store, void (*freeing)(void *context, const struct code *),
		     void *context);

void code_store_forget_modules(struct code_store *store);

uint32_t code_module(struct code *code, struct catalog *catalog);

/* Builds the rules if need be. Without the memory for them, the table stays empty. */
const struct rule_table *code_rules(struct code *code);

/* Does now what a first stack would wait for, as far as that does not depend on the stack. */
void code_prepare(struct code *code);

/* Reads the code there if it has no unwind data. For a return address, pass that minus one. */
struct rule code_rule(struct code *code, uint64_t address);

/* The same, once the function's unwind data has been held against its instructions. */
struct rule code_true_rule(struct code *code, uint64_t address);

/* The function around an address, by unwind data, symbol or analysis. Empty if none knows. */
struct address_range code_function(struct code *code, uint64_t address);

/* The symbol that starts at an address, or NULL. */
const char *code_symbol_at(const struct code *code, uint64_t address);
