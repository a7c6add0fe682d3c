#include "runtime/jvm/vm.h"

#include <string.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "runtime/jvm/fields.h"

#define MAX_CODELETS 1024
#define MAX_FLAGS 4096
#define MAX_WELL_KNOWN_CLASSES 256
/* What the walker reads of one object. */
#define MAX_OBJECT_BYTES 512

#define WELL_KNOWN(class)                                        \
	"vmClasses::_klasses[static_cast<int>(vmClassID::" class \
		"_klass_knum)] "                                 \
		"SystemDictionary::_well_known_klasses[SystemDictionary::" class "_klass_knum]"

struct reader {
	struct vm *vm;
	const struct vm_tables *tables;
	bool lacks; /* something that every JVM we know has */
};

static bool has(const struct reader *reader, const char *names)
{
	return vm_tables_find(reader->tables, names).bytes;
}

static uint16_t optional(struct reader *reader, const char *names)
{
	uint64_t value = vm_tables_find(reader->tables, names).value;

	reader->lacks |= value > UINT16_MAX;
	return value;
}

static uint16_t offset(struct reader *reader, const char *names)
{
	reader->lacks |= !has(reader, names);
	return optional(reader, names);
}

static uint16_t object_bytes(struct reader *reader, const char *type)
{
	uint16_t bytes = offset(reader, type);

	reader->lacks |= bytes > MAX_OBJECT_BYTES;
	return MIN(bytes, MAX_OBJECT_BYTES);
}

/* With an `object` of 0, a static field. */
static uint64_t value(const struct reader *reader, uint64_t object, const char *names, size_t size)
{
	struct vm_entry field = vm_tables_find(reader->tables, names);

	return field.bytes ? memory_number(&reader->vm->memory, object + field.value, size) : 0;
}

static bool flag_is_set(struct reader *reader, const char *name)
{
	const struct memory *memory = &reader->vm->memory;
	uint64_t flag = value(reader, 0, "JVMFlag::flags Flag::flags", 8);
	uint64_t count = value(reader, 0, "JVMFlag::numFlags Flag::numFlags", 8);
	uint16_t stride = offset(reader, "JVMFlag Flag");
	uint16_t name_at = offset(reader, "JVMFlag::_name Flag::_name");
	char text[32];

	for (size_t i = 0; i < MIN(count, MAX_FLAGS); i++, flag += stride) {
		memory_string(memory, memory_word(memory, flag + name_at), text, sizeof(text));
		if (!strcmp(text, name))
			return memory_number(
				memory, value(reader, flag, "JVMFlag::_addr Flag::_addr", 8), 1);
	}
	return false;
}

static void read_code_layout(struct reader *reader, struct jvm_layout *layout)
{
	struct vm *vm = reader->vm;

	layout->block_bytes = object_bytes(reader, "HeapBlock");
	layout->blob_bytes = object_bytes(reader, "CodeBlob");
	layout->blob_name = offset(reader, "CodeBlob::_name");
	layout->blob_size = offset(reader, "CodeBlob::_size");
	layout->blob_header_size = offset(reader, "CodeBlob::_header_size");
	layout->blob_frame_size = offset(reader, "CodeBlob::_frame_size");
	layout->blob_frame_complete = offset(reader, "CodeBlob::_frame_complete_offset");
	layout->blob_code = offset(reader, "CodeBlob::_code_begin CodeBlob::_code_offset");
	layout->has_code_pointers = has(reader, "CodeBlob::_code_begin");
	layout->nmethod_bytes = object_bytes(reader, "nmethod");
	layout->nmethod_method = offset(reader, "nmethod::_method CompiledMethod::_method");
	layout->nmethod_id = offset(reader, "nmethod::_compile_id");
	layout->nmethod_entry =
		offset(reader, "nmethod::_verified_entry_point nmethod::_verified_entry_offset");
	layout->has_entry_offset = !has(reader, "nmethod::_verified_entry_point");
	layout->nmethod_deopt = offset(reader, "CompiledMethod::_deopt_handler_begin "
					       "nmethod::_deopt_handler_offset "
					       "nmethod::_deoptimize_offset");
	layout->nmethod_deopt_handle = offset(reader, "CompiledMethod::_deopt_mh_handler_begin "
						      "nmethod::_deopt_mh_handler_offset "
						      "nmethod::_deoptimize_mh_offset");
	layout->nmethod_original_pc = offset(reader, "nmethod::_orig_pc_offset");

	vm->immutable_data = vm_tables_find(reader->tables, "nmethod::_immutable_data");
	vm->mutable_data = vm_tables_find(reader->tables, "CodeBlob::_mutable_data");
	vm->relocation_size = vm_tables_find(reader->tables, "CodeBlob::_relocation_size");
	vm->data_offset = vm_tables_find(reader->tables, "CodeBlob::_data_offset");
	vm->pcs = vm_tables_find(reader->tables, "nmethod::_scopes_pcs_offset");
	vm->pcs_end = vm_tables_find(reader->tables, vm->immutable_data.bytes
							     ? "nmethod::_scopes_data_offset"
							     : "nmethod::_dependencies_offset");
	vm->scopes = vm_tables_find(
		reader->tables, "CompiledMethod::_scopes_data_begin nmethod::_scopes_data_offset");
	vm->metadata = vm_tables_find(reader->tables, "nmethod::_metadata_offset");
	vm->block_used = offset(reader, "HeapBlock::Header::_used");
	vm->pc_bytes = offset(reader, "PcDesc");
	vm->pc_offset = offset(reader, "PcDesc::_pc_offset");
	vm->pc_scope = offset(reader, "PcDesc::_scope_decode_offset");
	reader->lacks |= !vm->pc_bytes || vm->block_used >= layout->block_bytes;
}

static void read_class_layout(struct reader *reader, struct jvm_layout *layout)
{
	struct vm *vm = reader->vm;

	layout->method_const = offset(reader, "Method::_constMethod");
	layout->const_bytes = object_bytes(reader, "ConstMethod");
	layout->const_words = offset(reader, "ConstMethod::_constMethod_size");
	layout->const_pool = offset(reader, "ConstMethod::_constants");
	layout->const_flags = offset(reader, "ConstMethod::_flags._flags ConstMethod::_flags");
	layout->const_code_size = offset(reader, "ConstMethod::_code_size");
	layout->const_name = offset(reader, "ConstMethod::_name_index");
	layout->pool_bytes = object_bytes(reader, "ConstantPool");
	layout->pool_holder = offset(reader, "ConstantPool::_pool_holder");
	layout->pool_source = optional(reader, "ConstantPool::_source_file_name_index");
	if (!layout->pool_source)
		layout->klass_source = offset(reader, "InstanceKlass::_source_file_name_index");
	layout->klass_name = offset(reader, "Klass::_name");
	layout->symbol_length = offset(reader, "Symbol::_length");
	layout->symbol_body = offset(reader, "Symbol::_body");

	vm->klass_constants = offset(reader, "InstanceKlass::_constants");
	vm->klass_fields =
		offset(reader, "InstanceKlass::_fieldinfo_stream InstanceKlass::_fields");
	vm->has_field_stream = has(reader, "InstanceKlass::_fieldinfo_stream");
	vm->klass_layout = offset(reader, "Klass::_layout_helper");
}

static void read_thread_layout(struct reader *reader, struct jvm_layout *layout)
{
	struct vm *vm = reader->vm;

	layout->thread_stack = offset(reader, "JavaThread::_stack_base Thread::_stack_base");
	layout->thread_anchor = offset(reader, "JavaThread::_anchor");
	layout->wrapper_anchor = offset(reader, "JavaCallWrapper::_anchor");
	layout->wrapper_slot =
		-8 * vm_tables_find(reader->tables, "frame::entry_frame_call_wrapper_offset").value;
	/* No table has this one. */
	layout->bytecode_slot = layout->version == 8 ? 56 : ARCH_ARM64 ? 72 : 64;
	reader->lacks |= offset(reader, "JavaThread::_stack_size Thread::_stack_size") !=
				 layout->thread_stack + 8 ||
			 offset(reader, "JavaFrameAnchor::_last_Java_sp") != 0 ||
			 offset(reader, "JavaFrameAnchor::_last_Java_pc") != 8 ||
			 offset(reader, "JavaFrameAnchor::_last_Java_fp") != 16;

	vm->first_thread = vm_tables_find(reader->tables, "Threads::_thread_list").value;
	vm->thread_next = optional(reader, "JavaThread::_next");
	vm->thread_list =
		vm_tables_find(reader->tables, "ThreadsSMRSupport::_java_thread_list").value;
	vm->list_length = optional(reader, "ThreadsList::_length");
	vm->list_threads = optional(reader, "ThreadsList::_threads");
	vm->thread_os = offset(reader, "JavaThread::_osthread Thread::_osthread");
	vm->os_thread_id = offset(reader, "OSThread::_thread_id");
	vm->thread_object = offset(reader, "JavaThread::_threadObj");
	vm->has_oop_handles = layout->version >= 16;
	vm->native_thread_name = offset(reader, "NamedThread::_name");
}

static struct jvm_range range_of(struct reader *reader, uint64_t start, uint64_t end)
{
	const struct jvm_process *shared = &reader->vm->shared;

	reader->lacks |= start < shared->code_start || end < start ||
			 end - shared->code_start > shared->code_bytes;
	return (struct jvm_range){ start - shared->code_start, end - start };
}

static void read_code_heaps(struct reader *reader, struct jvm_process *shared)
{
	uint64_t list = value(reader, 0, "CodeCache::_heaps", 8), heaps[JVM_CODE_HEAPS];
	uint64_t starts[JVM_CODE_HEAPS], ends[JVM_CODE_HEAPS], end = 0;
	uint64_t count = list ? value(reader, list,
				      "GrowableArrayBase::_len "
				      "GenericGrowableArray::_len",
				      4)
			      : 1;
	uint16_t shift_at = offset(reader, "CodeHeap::_log2_segment_size");

	if (count - 1 >= JVM_CODE_HEAPS) {
		reader->lacks = true;
		return;
	}
	heaps[0] = value(reader, 0, "CodeCache::_heap", 8);
	if (list)
		memory_read(&reader->vm->memory,
			    value(reader, list, "GrowableArray<int>::_data", 8), heaps, 8 * count);
	shared->code_start = UINT64_MAX;
	for (size_t i = 0; i < count; i++) {
		uint64_t space = heaps[i] + offset(reader, "CodeHeap::_memory");

		starts[i] = value(reader, space, "VirtualSpace::_low_boundary", 8);
		ends[i] = value(reader, space, "VirtualSpace::_high_boundary", 8);
		shared->code_start = MIN(shared->code_start, starts[i]);
		end = MAX(end, ends[i]);
	}
	shared->code_bytes = end - shared->code_start;
	reader->lacks |= end - shared->code_start - 1 >= UINT32_MAX;
	for (size_t i = 0; i < count; i++)
		shared->heaps[i] = (struct jvm_code_heap){
			.range = range_of(reader, starts[i], ends[i]),
			.segment_map = value(reader, heaps[i] + offset(reader, "CodeHeap::_segmap"),
					     "VirtualSpace::_low_boundary", 8),
			.state = heaps[i] + shift_at,
		};
	shared->layout.segment_shift = value(reader, heaps[0], "CodeHeap::_log2_segment_size", 4);
	if (shared->layout.version < 20)
		shared->layout.code_heap_state_bytes =
			MIN((uint16_t)(offset(reader, "CodeHeap") - shift_at), JVM_STATE_BYTES);
}

/* Returns false until all of it has been generated. */
static bool read_interpreter(struct reader *reader, uint64_t bounds[2], uint64_t entries[2])
{
	uint64_t queue = value(reader, 0, "AbstractInterpreter::_code", 8);
	uint64_t codelet = bounds[0] = value(reader, queue, "StubQueue::_stub_buffer", 8);
	char text[32];
	bool has_last = false;

	bounds[1] = codelet + value(reader, queue, "StubQueue::_queue_end", 4);
	entries[0] = entries[1] = 0;
	for (int i = 0; i < MAX_CODELETS && codelet < bounds[1]; i++) {
		uint64_t start = codelet;

		memory_string(&reader->vm->memory,
			      value(reader, codelet, "InterpreterCodelet::_description", 8), text,
			      sizeof(text));
		codelet += value(reader, codelet, "InterpreterCodelet::_size", 4);
		if (starts_with(text, "method entry point")) {
			entries[0] = entries[0] ?: start;
			entries[1] = codelet;
		}
		/* Since Java 21 threads start first, and these come last. */
		has_last |= starts_with(text, "deoptimization entry");
	}
	return has_last && entries[0];
}

static uint64_t well_known_class(const struct reader *reader, const char *name)
{
	uint64_t holder = vm_tables_find(reader->tables, WELL_KNOWN("Object")).value;

	for (int i = 0; i < MAX_WELL_KNOWN_CLASSES; i++, holder += 8) {
		uint64_t klass = memory_word(&reader->vm->memory, holder);

		if (vm_symbol_is(reader->vm, klass + reader->vm->shared.layout.klass_name, name))
			return klass;
	}
	return 0;
}

static void read_chunk_layout(const struct reader *reader, struct jvm_layout *layout)
{
	const struct vm *vm = reader->vm;
	uint64_t chunk = well_known_class(reader, "jdk/internal/vm/StackChunk");
	uint16_t bytes = memory_number(&vm->memory, chunk + vm->klass_layout, 4) & ~7U;

	layout->continuation_tail =
		vm_field(vm, well_known_class(reader, "jdk/internal/vm/Continuation"), "tail");
	layout->chunk_sp = vm_field(vm, chunk, "sp");
	layout->chunk_size = vm_field(vm, chunk, "size");
	layout->chunk_parent = vm_field(vm, chunk, "parent");
	layout->chunk_bottom = vm_field(vm, chunk, "bottom");
	layout->chunk_bottom_is_argsize = !layout->chunk_bottom;
	if (!layout->chunk_bottom)
		layout->chunk_bottom = vm_field(vm, chunk, "argsize");
	if (layout->continuation_tail && layout->chunk_sp && layout->chunk_size &&
	    layout->chunk_parent && layout->chunk_bottom && bytes <= MAX_OBJECT_BYTES)
		layout->chunk_frames = bytes;
}

static void read_objects(struct reader *reader, struct jvm_layout *layout)
{
	struct vm *vm = reader->vm;
	uint64_t string = value(reader, 0, WELL_KNOWN("String"), 8);
	uint16_t hash = vm_field(vm, string, "hash");
	bool has_zgc = flag_is_set(reader, "UseZGC");

	layout->hides_collections = flag_is_set(reader, "UseShenandoahGC");
	layout->oop_bytes = flag_is_set(reader, "UseCompressedOops") ? 4 : 8;
	layout->oop_shift = value(reader, 0,
				  "CompressedOops::_shift "
				  "CompressedOops::_narrow_oop._shift "
				  "Universe::_narrow_oop._shift",
				  1) %
			    8;
	vm->shared.oop_base = value(reader, 0,
				    "CompressedOops::_base "
				    "CompressedOops::_narrow_oop._base "
				    "Universe::_narrow_oop._base",
				    8);
	vm->has_colored_oops =
		has_zgc && (layout->version >= 24 || flag_is_set(reader, "ZGenerational"));
	vm->string_value = vm_field(vm, string, "value");
	vm->string_coder = vm_field(vm, string, "coder");
	/* An array's length stands where an object's first field does. */
	vm->array_length = MIN(hash, vm->string_value);
	vm->array_data = vm->array_length + 4;
	if (layout->version < 23)
		vm->array_data = roundup(vm->array_data, 8);
	if (vm->array_length)
		vm->thread_name = vm_field(vm, value(reader, 0, WELL_KNOWN("Thread"), 8), "name");
	/* These move objects while threads run, and leave stale references to them. */
	if (layout->version >= 21 && !has_zgc && !layout->hides_collections)
		read_chunk_layout(reader, layout);
}

enum vm_reading vm_read(struct vm *vm, const struct vm_tables *tables)
{
	struct reader reader = { vm, tables, false };
	struct jvm_process *shared = &vm->shared;
	struct jvm_layout *layout = &shared->layout;
	uint64_t interpreter[2], entries[2];

	if (!value(&reader, 0, "Threads::_number_of_threads", 4))
		return VM_STARTING;
	/* The second was HotSpot's own, 25 in Java 8, for as long as the first was listed. */
	layout->version = value(&reader, 0,
				"JDK_Version::_current Abstract_VM_Version::_vm_major_version", 1);
	if (layout->version < OLDEST_JAVA || layout->version > NEWEST_JAVA)
		return VM_UNKNOWN;
	read_code_layout(&reader, layout);
	read_class_layout(&reader, layout);
	read_thread_layout(&reader, layout);
	if (!reader.lacks && !read_interpreter(&reader, interpreter, entries))
		return VM_STARTING;
	if (reader.lacks)
		return VM_UNKNOWN;

	read_code_heaps(&reader, shared);
	shared->interpreter = range_of(&reader, interpreter[0], interpreter[1]);
	shared->method_entries = range_of(&reader, entries[0], entries[1]);
	shared->call_stub_return = value(&reader, 0, "StubRoutines::_call_stub_return_address", 8) -
				   shared->code_start;
	shared->collected_heap = value(&reader, 0, "Universe::_collectedHeap", 8);
	layout->heap_bytes = MIN(offset(&reader, "CollectedHeap"), JVM_STATE_BYTES);
	layout->heap_collections = offset(&reader, "CollectedHeap::_total_collections");
	read_objects(&reader, layout);
	return reader.lacks || layout->heap_collections + 8 > layout->heap_bytes ? VM_UNKNOWN
										 : VM_READ;
}
