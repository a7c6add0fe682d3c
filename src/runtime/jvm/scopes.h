/* Reading methods, and what is inlined in compiled ones, from a running JVM. */
#pragma once

#include "runtime/jvm/decode.h"
#include "runtime/jvm/vm.h"

#define MAX_SCOPES 128

/* What a jvm_record has after its header. */
struct method_parts {
	struct bytes parts[JVM_PARTS];
	uint64_t const_method;
	uint8_t names[JVM_LINES][JVM_NAME_BYTES], lines[JVM_LINES_BYTES];
};

/* The parts that cannot be read are empty. */
void vm_read_method(const struct vm *vm, uint64_t method, struct method_parts *found);

/* One compilation of a method. */
struct compiled {
	uint64_t blob, method;
	uint32_t compile_id;
};

struct scope {
	uint64_t method;
	uint32_t index; /* of the bytecode */
};

/* Those at a place, innermost first. Returns how many; the last is the method's own. */
size_t vm_read_scopes(const struct vm *vm, const struct compiled *code, uint32_t place,
		      struct scope scopes[MAX_SCOPES]);

/* Whether it has not been freed. If so, all that was read of it and its methods is true. */
bool vm_still_has(const struct vm *vm, const struct compiled *code);
