/* Finding the files of a profile that was made earlier, or on another machine. */
#pragma once

#include "base/error.h"
#include "elf/object_file.h"
#include "profile/profile.h"
#include "symbol/search_options.h"

struct symbol_search;

int symbol_search_new(const struct search_options *options, struct symbol_search **ret,
		      struct error *err);
void symbol_search_free(struct symbol_search *search);
DEFINE_AUTO_FREE(symbol_search)

/* Whether the user named a place to look in. */
bool symbol_search_has_places(const struct symbol_search *search);
bool symbol_search_has_symfs(const struct symbol_search *search);

/* The program or library itself, if there is one that is known to be the mapping's; else NULL. */
struct object_file *symbol_search_binary(struct symbol_search *search,
					 const struct profile_mapping *mapping);
/* Of the files with its build id, debug files included, the one that tells most; or NULL. */
struct object_file *symbol_search_names(struct symbol_search *search,
					const struct profile_mapping *mapping, bool may_download);
/* Whatever has that path, under --symfs if it was given. The caller must tell whether it fits. */
struct object_file *symbol_search_path(struct symbol_search *search, const char *path);
