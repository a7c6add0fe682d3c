"""The address space of a made-up JVM, with one compiled method and one thread."""
import re
import struct
from pathlib import Path

READER = Path(__file__).resolve().parents[2] / "src/runtime/jvm/vm.c"


class Memory(bytearray):
    def add(self, contents):
        address = len(self)
        self += contents + bytes(-len(contents) % 8)
        return address

    def words(self, *numbers):
        return self.add(struct.pack(f"<{len(numbers)}Q", *numbers))

    def text(self, text):
        return self.add(text.encode() + b"\0")

    def symbol(self, text):
        return self.add(struct.pack("<H", len(text)) + text.encode())


def address_space(version):
    memory = Memory(4096 + 256)
    # Whatever is not given here is at offset 0, or 64 bytes large.
    fields = dict.fromkeys(re.findall(r"\w+(?:::Header)?::_[\w.]+", READER.read_text()), 0)
    for absent in ("nmethod::_immutable_data", "CodeBlob::_mutable_data",
                   "CompiledMethod::_scopes_data_begin",
                   *["InstanceKlass::_fieldinfo_stream"] * (version < 21)):
        del fields[absent]
    fields |= {name: 8 * word for name, word in {
        "JavaThread::_stack_size": 1, "JavaFrameAnchor::_last_Java_pc": 1,
        "JavaFrameAnchor::_last_Java_fp": 2, "GrowableArray<int>::_data": 1,
        "VirtualSpace::_high_boundary": 1, "StubQueue::_queue_end": 1,
        "InterpreterCodelet::_size": 1, "nmethod::_compile_id": 1, "nmethod::_scopes_pcs_offset": 2,
        "nmethod::_dependencies_offset": 3, "nmethod::_scopes_data_offset": 4,
        "nmethod::_metadata_offset": 5, "PcDesc::_scope_decode_offset": 1,
        "ConstMethod::_name_index": 1, "ConstMethod::_flags._flags": 2,
        "ConstMethod::_constMethod_size": 3, "ConstMethod::_code_size": 4,
        "ConstantPool::_source_file_name_index": 1, "InstanceKlass::_constants": 1,
        "InstanceKlass::_fields": 2, "JavaThread::_threadObj": 1, "NamedThread::_name": 2}.items()}
    fields["Symbol::_body"] = 2
    sizes = dict.fromkeys("CodeBlob nmethod ConstMethod CodeHeap CollectedHeap JVMFlag".split(), 64)
    sizes |= {"HeapBlock": 8, "PcDesc": 16, "ConstantPool": 16}

    names = [memory.symbol(name) for name in ("com/shop/Cart", "total", "Cart.java", "hash")]
    declared = memory.add(struct.pack("<I6H", 6, 0, 2, 0, 0, 12 << 2, 0))
    klass = memory.words(names[0], len(memory) + 24, declared)
    pool = memory.words(klass, 1, *names[1:])
    method = memory.words(memory.words(pool, 0, 1, 10, 4, 0, 0, 0, 0x0a << 32, 0))
    one = version >= 20
    blob = 8 + memory.words(1, method, 0, 48, 64, 64, 72, 8, 1,
                            int.from_bytes(bytes([0, one, 1 + one, 2 + one]), "little"), method)
    codelets = memory.words(memory.text("method entry point"), 16,
                            memory.text("deoptimization entry points"), 16)
    heaps = memory.words(1, memory.words(memory.words(4096, 1 << 20)))
    thread = memory.words(memory.words(0), memory.words(klass), memory.text("GC Thread#0"))
    statics = {"Threads::_number_of_threads": 1, "JDK_Version::_current": version,
               "CodeCache::_heaps": heaps, "AbstractInterpreter::_code": memory.words(codelets, 32),
               "Threads::_thread_list": thread,
               **{f"SystemDictionary::_well_known_klasses[SystemDictionary::{name}_klass_knum]":
                  klass for name in ("Object", "String", "Thread")}}
    fields |= {name: memory.words(value) for name, value in statics.items()}
    fields["InstanceKlass::_fieldinfo_stream" if version >= 21 else "InstanceKlass::_fields"] = 16

    kind = memory.text("int")
    rows = [(memory.text(name.split("::_")[0]), memory.text("_" + name.split("::_", 1)[1]), kind, 0,
             value) for name, value in fields.items()]
    structs = memory.words(*(word for row in rows for word in row), 0)
    types = memory.words(*(word for name, size in sizes.items()
                           for word in (memory.text(name), size)), 0)
    struct.pack_into("<4Q", memory, 0, blob, method, 7, thread)
    struct.pack_into("<12Q", memory, 4096, structs, 40, 0, 8, 16, 24, 32, 32, types, 16, 0, 8)
    return bytes(memory + bytes(512))
