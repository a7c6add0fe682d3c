/* PLT stubs have no symbols. Each is named after the relocation of the GOT slot it jumps through.
 */
#pragma once

#include "elf/elf_file.h"
#include "elf/symbol_table.h"

/* Call it last: stubs of indirect functions take their names from symbols in the list. */
void plt_add_stubs(struct symbol_list *list, const struct elf_file *binary);
