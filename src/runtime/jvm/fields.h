/* The fields of Java's objects, which HotSpot lays out as it loads their classes. */
#pragma once

#include "runtime/jvm/vm.h"

/* Reads the Symbol that `holder` points to. Returns its size, cut to JVM_NAME_BYTES; or 0. */
size_t vm_symbol(const struct vm *vm, uint64_t holder, uint8_t text[JVM_NAME_BYTES]);
bool vm_symbol_is(const struct vm *vm, uint64_t holder, const char *name);

/* The offset of a field that the class declares, or 0. */
uint16_t vm_field(const struct vm *vm, uint64_t klass, const char *name);

typedef VECTOR(uint64_t) label_vector;

/* Adds the label that the walker would give each Java thread. */
void vm_list_threads(const struct vm *vm, label_vector *labels);

/* From a walker's label. For the caller to free; NULL if the thread has ended, or has no name. */
char *vm_thread_name(const struct vm *vm, uint64_t label);
