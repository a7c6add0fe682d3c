#include "kernel/entry_code.h"

#include "base/alloc.h"
#include "base/text.h"

/* The first that fits holds. Code on the way out has labels of its own, but for a few instructions.
 */
static const struct {
	const char *prefix;
	unsigned parts;
} functions[] = {
	{ "asm_exc_nmi", ENTRY_STUB | ENTRY_OF_NMI },
	{ "end_repeat_nmi", ENTRY_STUB | ENTRY_OF_NMI },
	{ "asm_exc_", ENTRY_STUB | ENTRY_UNSAVED },
	{ "asm_sysvec_", ENTRY_STUB | ENTRY_UNSAVED },
	{ "asm_common_interrupt", ENTRY_STUB | ENTRY_UNSAVED },
	{ "asm_spurious_interrupt", ENTRY_STUB | ENTRY_UNSAVED },
	{ "asm_int80_emulation", ENTRY_UNSAVED },
	{ "asm_fred_entrypoint_user", ENTRY_UNSAVED },
	{ "entry_SYSCALL_", ENTRY_UNSAVED },
	{ "entry_SYSENTER_", ENTRY_UNSAVED },
	{ "entry_INT80_", ENTRY_UNSAVED },
	{ "irq_entries_start", ENTRY_UNSAVED },
	{ "spurious_entries_start", ENTRY_UNSAVED },
	{ "error_entry", ENTRY_UNSAVED },
	{ "sync_regs", ENTRY_UNSAVED },
	/* Mitigations, which error_entry calls or ends in. */
	{ "entry_untrain_ret", ENTRY_UNSAVED },
	{ "entry_ibpb", ENTRY_UNSAVED },
	{ "write_ibpb", ENTRY_UNSAVED },
	{ "srso_", ENTRY_UNSAVED },
	{ "retbleed_", ENTRY_UNSAVED },
	{ "__x86_return_thunk", ENTRY_UNSAVED },
	{ "its_return_thunk", ENTRY_UNSAVED },
	{ "el1h_64_irq_handler", 0 },
	{ "el1h_64_sync_handler", 0 },
	{ "el1h_64_irq", ENTRY_STUB },
	{ "el1h_64_sync", ENTRY_STUB },
};

unsigned entry_code_of(const char *symbol)
{
	for (size_t i = 0; symbol && i < ARRAY_SIZE(functions); i++) {
		if (starts_with(symbol, functions[i].prefix))
			return functions[i].parts;
	}
	return 0;
}
