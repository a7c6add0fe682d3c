#include "runtime/unread.h"

#include "runtime/exports.h"

const char *unread_runtime_of(const struct elf_file *elf)
{
	if (export_address(elf, "luaJIT_setmode"))
		return "LuaJIT, whose functions we cannot name, and stacks may end in its compiled "
		       "code: its own profiler names them, with 'luajit -jp' or the module jit.p";
	return NULL;
}
