#include "symbol/dwarf_names.h"

#include <dwarf.h>
#include <string.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "symbol/mangling.h"

#define MAX_NAME_BYTES 16384
#define MAX_REFERENCES 16
#define MAX_SCOPES 32

bool dwarf_follow(Dwarf_Die *die, unsigned int name, Dwarf_Die *target)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (!dwarf_attr(die, name, &attribute))
		return false;
	if (attribute.form != DW_FORM_ref_sup4 && attribute.form != DW_FORM_ref_sup8)
		return dwarf_formref_die(&attribute, target);

	Dwarf *supplement = dwarf_getalt(dwarf_cu_getdwarf(attribute.cu));

	attribute.form = attribute.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
	return supplement && dwarf_formudata(&attribute, &offset) == 0 &&
	       dwarf_offdie(supplement, offset, target);
}

static bool go_to_origin(Dwarf_Die *die)
{
	Dwarf_Die next;
	bool found = dwarf_follow(die, DW_AT_abstract_origin, &next) ||
		     dwarf_follow(die, DW_AT_specification, &next);

	if (found)
		*die = next;
	return found;
}

Dwarf_Attribute *dwarf_inherited(Dwarf_Die die, unsigned int name, Dwarf_Attribute *attribute)
{
	for (int i = 0; i < MAX_REFERENCES && !dwarf_hasattr(&die, name) && go_to_origin(&die); i++)
		;
	return dwarf_attr(&die, name, attribute);
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_inherited(*die, name, &attribute));
}

/* In C a linkage name is an alias from asm(), such as glibc's __GI_ names. */
static const char *mangled_name(Dwarf_Die *die)
{
	const char *name =
		string_of(die, DW_AT_linkage_name) ?: string_of(die, DW_AT_MIPS_linkage_name);

	return name && is_mangled(name) ? name : NULL;
}

/* The entry that stands inside the scopes of the source. */
static Dwarf_Die declaration_of(Dwarf_Die die)
{
	for (int i = 0; i < MAX_REFERENCES && go_to_origin(&die); i++)
		;
	return die;
}

static bool is_c(int language)
{
	return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
	       language == DW_LANG_C11;
}

/* The nearest namespace, type or function around it. Entries have no link to their parents. */
static bool find_scope(Dwarf_Die *die, Dwarf_Die *scope)
{
	Dwarf_Die parent, child, next;
	bool found = false;

	if (!dwarf_diecu(die, &parent, NULL, NULL) || is_c(dwarf_srclang(&parent)))
		return false;
	while (dwarf_child(&parent, &child) == 0) {
		while (child.addr < die->addr && dwarf_siblingof(&child, &next) == 0 &&
		       next.addr <= die->addr)
			child = next;
		if (child.addr >= die->addr)
			return found;
		parent = child;
		if (dwarf_tag(&parent) != DW_TAG_lexical_block) {
			*scope = parent;
			found = true;
		}
	}
	return false;
}

static const char *own_name(Dwarf_Die *die, const char *member)
{
	const char *name = string_of(die, DW_AT_name);

	if (name || !member)
		return name ?: "";
	if (dwarf_tag(die) == DW_TAG_namespace)
		return "(anonymous namespace)";
	return strncmp(member, "operator()", 10) == 0 ? "{lambda}" : "{unnamed type}";
}

/* `member` is the name of what it is the scope of, or NULL. */
static char *qualified_name(Dwarf_Die *die, const char *member, int scopes_left)
{
	const char *mangled =
		member && dwarf_tag(die) == DW_TAG_subprogram ? mangled_name(die) : NULL;
	char *demangled = mangled ? demangle_unbounded(mangled) : NULL;

	if (demangled)
		return demangled;

	const char *name = own_name(die, member);
	Dwarf_Die declaration = declaration_of(*die), scope;

	if (!name[0] || !scopes_left || !find_scope(&declaration, &scope))
		return xstrndup(name, MAX_NAME_BYTES);

	auto_mem char *outer = qualified_name(&scope, name, scopes_left - 1);

	return xasprintf("%.*s::%.*s", MAX_NAME_BYTES / 2, outer, MAX_NAME_BYTES / 2, name);
}

char *dwarf_function_name(Dwarf_Die *function)
{
	const char *mangled = mangled_name(function);

	/* gcc gives none to static functions, lambdas and anything in an anonymous namespace. */
	return mangled ? xstrndup(mangled, MAX_NAME_BYTES)
		       : qualified_name(function, NULL, MAX_SCOPES);
}
