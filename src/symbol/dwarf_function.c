/*
 * dwarf_attr_integrate and dwarf_diename would be shorter, but a reference to a skeleton unit
 * makes them open whatever file that names.
 */
#include "symbol/dwarf_function.h"

#include <dwarf.h>
#include <string.h>

#include "base/text.h"
#include "symbol/demangle.h"

#define REFERENCES_MAX 16
#define SCOPES_MAX 32

struct qualified_name {
	const void *declaration;
	char *text;
};

/* What an entry says, with all those that it refers to. */
struct description {
	const char *name, *linkage_name;
	Dwarf_Die declaration; /* the last of them, which lies inside the function's own scopes */
};

void dwarf_functions_init(struct dwarf_functions *functions)
{
	*functions = (struct dwarf_functions){ TABLE_OF(struct qualified_name, declaration) };
}

void dwarf_functions_clear(struct dwarf_functions *functions)
{
	table_for_each(struct qualified_name, name, &functions->qualified_names)
		free(name->text);
	table_deinit(&functions->qualified_names);
}

static void read_string(Dwarf_Die *die, unsigned name, const char **string)
{
	Dwarf_Attribute attribute;

	if (!*string)
		*string = dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* Steps to the entry that this one completes. */
static bool follow_reference(Dwarf_Die *die)
{
	Dwarf_Attribute reference;

	if (!dwarf_attr(die, DW_AT_abstract_origin, &reference) &&
	    !dwarf_attr(die, DW_AT_specification, &reference))
		return false;
	/* libdw 0.188 looks for these in the wrong file. GNU's form means the same. */
	if (reference.form == DW_FORM_ref_sup4 || reference.form == DW_FORM_ref_sup8)
		reference.form = DW_FORM_GNU_ref_alt;
	return dwarf_formref_die(&reference, die);
}

static struct description describe(const Dwarf_Die *die)
{
	struct description description = { 0 };
	Dwarf_Die next = *die;

	for (int i = 0; i < REFERENCES_MAX; i++) {
		description.declaration = next;
		read_string(&next, DW_AT_name, &description.name);
		read_string(&next, DW_AT_linkage_name, &description.linkage_name);
		read_string(&next, DW_AT_MIPS_linkage_name, &description.linkage_name);
		if (!follow_reference(&next))
			break;
	}
	return description;
}

/* Steps to the child that is the entry, or holds it. Entries lie in the order of a walk. */
static bool descend_towards(Dwarf_Die *scope, const Dwarf_Die *entry)
{
	Dwarf_Die next;

	if (dwarf_child(scope, scope) != 0)
		return false;
	while (dwarf_siblingof(scope, &next) == 0 && next.addr <= entry->addr)
		*scope = next;
	return true;
}

/* Appends the scopes around a declaration, each with its "::". */
/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static void append_scopes(char *text, Dwarf_Die *declaration, int depth)
{
	const size_t start = strlen(text);
	Dwarf_Die scope;

	if (!dwarf_diecu(declaration, &scope, NULL, NULL))
		return;
	while (depth++ < SCOPES_MAX && descend_towards(&scope, declaration) &&
	       scope.addr < declaration->addr) {
		struct description outer = describe(&scope);
		const int tag = dwarf_tag(&scope);

		/* A method's body, with its lambdas, lies outside its class. */
		if (tag == DW_TAG_subprogram && outer.declaration.addr != scope.addr) {
			text[start] = '\0';
			append_scopes(text, &outer.declaration, depth + SCOPES_MAX / 4);
		}
		if (outer.name)
			text_append(text, DEMANGLED_SIZE, "%s::", outer.name);
		else if (tag == DW_TAG_namespace)
			text_append(text, DEMANGLED_SIZE, "(anonymous namespace)::");
		else if (tag != DW_TAG_lexical_block)
			text_append(text, DEMANGLED_SIZE, "{unnamed type}::");
	}
}

static const char *qualify(struct dwarf_functions *functions, struct description *function)
{
	struct qualified_name *name =
		table_add(&functions->qualified_names, &function->declaration.addr, NULL);

	if (name && !name->text) {
		char text[DEMANGLED_SIZE] = "";

		append_scopes(text, &function->declaration, 0);
		text_append(text, sizeof(text), "%s", function->name);
		name->text = strdup(text);
	}
	if (name && name->text)
		return name->text;
	functions->out_of_memory = true;
	return function->name;
}

static bool is_cplusplus(int language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

bool dwarf_functions_name(struct dwarf_functions *functions, Dwarf_Die *function, int language,
			  struct source_frame *frame)
{
	struct description description = describe(function);
	const char *linkage_name = description.linkage_name ? description.linkage_name : "";

	/* A linkage name in C is an alias, such as glibc's "__GI_open". */
	if (is_mangled(linkage_name) || !description.name)
		frame->symbol = description.linkage_name;
	else if (is_cplusplus(language)) /* gcc omits the symbols of local functions */
		frame->source_name = qualify(functions, &description);
	else
		frame->symbol = description.name;
	return frame->symbol || frame->source_name;
}
