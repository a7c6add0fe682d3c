/* Recognising V8, and its layout. It exports most constants for debuggers, as v8dbg_*. */
#include "layouts/v8.h"

#include <string.h>

#include "base/alloc.h"
#include "runtime/exports.h"
#include "runtime/v8/builtins.h"
#include "runtime/v8/naming.h"

#define MARKER "v8dbg_SmiTag"
#define VERSION_PREFIX "_ZN2v88internal7Version6"
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define OPERAND_SCALES 3
#define FUNCTION_SUBTYPES 15

/* What no symbol gives, or none whose name stays the same. */
#define SINCE_NODE_22                                                                   \
	.bytecode_positions = 24, .code_header = 32, .code_start = 40, .code_deopt = 8, \
	.code_positions = 16
#define SINCE_NODE_24                                                                \
	SINCE_NODE_22, .shared_name = 24, .shared_script = 40, .scope_start = 32,    \
		       .code_flags = 52, .code_size = 56, .deopt_literals = 3,       \
		       .deopt_function = 7, .deopt_inlining = 8, .page_metadata = 8, \
		       .page_heap = 64
#define UNTIL_NODE_22                                                                     \
	.shared_name = 16, .shared_script = 32, .deopt_literals = 2, .deopt_function = 6, \
	.deopt_inlining = 7

static const struct version {
	int32_t major, minor;
	struct v8_layout layout;
} versions[] = {
	/* Node.js 18 */
	{ 10,
	  2,
	  { UNTIL_NODE_22, .bytecode_positions = 32, .code_header = 128, .code_deopt = 16,
	    .code_positions = 24, .code_flags = 48, .code_size = 40, .regexp_kind = 3,
	    .position_flag_bits = 1, .page_heap = 16, .heap_state = 576,
	    .heap_collections = 616 } },
	/* Node.js 20 */
	{ 11,
	  3,
	  { UNTIL_NODE_22, .bytecode_positions = 32, .code_header = 16, .code_start = 40,
	    .code_deopt = 16, .code_positions = 24, .code_flags = 48, .code_size = 56,
	    .regexp_kind = 3, .position_flag_bits = 1, .page_heap = 16, .heap_state = 552,
	    .heap_collections = 576 } },
	/* Node.js 22 */
	{ 12,
	  4,
	  { UNTIL_NODE_22, SINCE_NODE_22, .code_flags = 48, .code_size = 52, .regexp_kind = 3,
	    .position_flag_bits = 1, .page_heap = 24, .heap_state = 408,
	    .heap_collections = 432 } },
	/* Node.js 24 */
	{ 13,
	  6,
	  { SINCE_NODE_24, .regexp_kind = 3, .position_flag_bits = 1, .heap_state = 544,
	    .heap_collections = 568 } },
	/* Node.js 25 */
	{ 14,
	  1,
	  { SINCE_NODE_24, .regexp_kind = 3, .position_flag_bits = 2, .heap_state = 544,
	    .heap_collections = 568 } },
	/* Node.js 26 */
	{ 14,
	  6,
	  { SINCE_NODE_24, .regexp_kind = 4, .position_flag_bits = 2, .heap_state = 552,
	    .heap_collections = 576 } },
};

#define AT(field) offsetof(struct v8_layout, field)

static const struct constant {
	const char *name;
	size_t offset;
	bool is_optional;
} constants[] = {
	{ "type_JSFunction__JS_FUNCTION_TYPE", AT(types.first_function), false },
	{ "LastJSFunctionType", AT(types.last_function), true },
	{ "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", AT(types.shared), false },
	{ "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE",
	  AT(types.shared_wrapper), true },
	{ "type_ScopeInfo__SCOPE_INFO_TYPE", AT(types.scope_info), false },
	{ "type_Script__SCRIPT_TYPE", AT(types.script), false },
	{ "type_DebugInfo__DEBUG_INFO_TYPE", AT(types.debug_info), false },
	{ "type_BytecodeArray__BYTECODE_ARRAY_TYPE", AT(types.bytecode), false },
	{ "type_InterpreterData__INTERPRETER_DATA_TYPE", AT(types.interpreter_data), false },
	{ "type_ByteArray__BYTE_ARRAY_TYPE", AT(types.bytes), false },
	{ "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", AT(types.trusted_bytes), true },
	{ "type_Code__CODE_TYPE", AT(types.code), false },
	{ "type_InstructionStream__INSTRUCTION_STREAM_TYPE", AT(types.instructions), true },
	{ "class_JSFunction__shared__SharedFunctionInfo", AT(function_shared), false },
	{ "class_BytecodeArray__data__uintptr_t", AT(bytecode_bytes), false },
	{ "scopeinfo_idx_first_vars", AT(scope_locals), false },
	{ "CodeKindBaseline", AT(baseline_kind), false },
	/* The later of these, where a release has both. */
	{ "class_JSRegExp__source__Object", AT(regexp_source), true },
	{ "class_RegExpData__source__Tagged_String_", AT(regexp_source), true },
	{ "InterpreterBytecodeArrayRegister", AT(bytecode_register), true },
	{ "InterpreterBytecodeOffsetRegister", AT(offset_register), true },
};

static const char *const wasm_frames[] = {
	"frametype_WasmFrame",	   "frametype_WasmToJsFrame",	"frametype_JsToWasmFrame",
	"frametype_WasmExitFrame", "frametype_CWasmEntryFrame", "frametype_WasmSegmentStartFrame",
};

/* 0 if the file lacks it. */
static int32_t constant(const struct elf_file *elf, const char *name)
{
	auto_mem char *symbol = xasprintf("v8dbg_%s", name);
	int32_t value = 0;

	export_read(elf, symbol, &value, sizeof(value));
	return value;
}

static bool read_constants(const struct elf_file *elf, struct v8_layout *layout)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		int32_t value = constant(elf, constants[i].name);
		uint16_t narrow = value;

		if (narrow != value || (!value && !constants[i].is_optional))
			return false;
		if (value)
			memcpy((char *)layout + constants[i].offset, &narrow, sizeof(narrow));
	}
	for (size_t i = 0; i < ARRAY_SIZE(wasm_frames); i++)
		layout->wasm_frames |= 1ULL << (constant(elf, wasm_frames[i]) & 63) & ~1ULL;
	layout->scope_locals = 8 + 8 * layout->scope_locals;
	if (!layout->types.last_function)
		layout->types.last_function = layout->types.first_function + FUNCTION_SUBTYPES;
	if (!layout->code_start)
		layout->types.instructions = layout->types.code;
	return layout->types.instructions;
}

static char *refusal(const char *build, int32_t major, int32_t minor)
{
	return xasprintf("%sV8 %d.%d, so its JavaScript has no names: they are shown for the usual "
			 "builds of Node.js 18, 20, 22, 24, 25 and 26, and for any that is started "
			 "with --perf-basic-prof --interpreted-frames-native-stack",
			 build, major, minor);
}

static void detect(const struct elf_file *elf, struct detection *found)
{
	const struct version *known = versions;
	int32_t major = 0, minor = 0;

	export_read(elf, VERSION_PREFIX "major_E", &major, sizeof(major));
	export_read(elf, VERSION_PREFIX "minor_E", &minor, sizeof(minor));
	while (known < versions + ARRAY_SIZE(versions) &&
	       (known->major != major || known->minor != minor))
		known++;
	if (known == versions + ARRAY_SIZE(versions)) {
		found->refusal = refusal("", major, minor);
		return;
	}

	struct v8_layout *layout = memcpy(&found->layout, &known->layout, sizeof(*layout));
	struct v8_builtins builtins = v8_find_builtins(elf);

	/* Compressed pointers would move every field. */
	if (constant(elf, "TaggedSize") != sizeof(uint64_t) || !read_constants(elf, layout) ||
	    !builtins.size) {
		found->refusal = refusal("an unusual build of ", major, minor);
		return;
	}

	Elf64_Sym sizes = any_symbol(elf, BYTECODE_SIZES);

	if (sizes.st_size % OPERAND_SCALES == 0 && sizes.st_size / OPERAND_SCALES <= UINT8_MAX)
		layout->bytecode_count = sizes.st_size / OPERAND_SCALES;
	layout->builtins_start = builtins.offset;
	layout->builtins_size = builtins.size;
	layout->names_builtins = !elf_file_section_of_type(elf, SHT_SYMTAB);
	found->binding.loop = builtins.neighbour;
	found->binding.addresses[V8_BYTECODE_SIZES] = sizes.st_value;
}

const struct runtime_ops v8_runtime = {
	.language = LANGUAGE_JAVASCRIPT,
	.file_names = "@(node|nodejs|libnode.so*)",
	.marker = MARKER,
	.detect = detect,
	.naming = &v8_naming,
};
