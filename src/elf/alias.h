/* Choosing among the names of one function. */
#pragma once

enum binding {
	BINDING_GLOBAL,
	BINDING_WEAK,
	BINDING_LOCAL
};

/* Negative if a user would sooner expect `a`: malloc, not __libc_malloc or __GI___libc_malloc. */
int compare_aliases(const char *a, enum binding a_binding, const char *b, enum binding b_binding);
