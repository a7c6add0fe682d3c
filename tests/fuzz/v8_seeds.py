"""Small heaps for v8_heap.c, in its layout. In each the frame is on line 3 of "/a b.js"."""
import struct

START = 1 << 40
FRAME_BYTES = 64
(CLOSURE, _, SHARED, WRAPPER, SCOPE, SCRIPT, _, BYTECODE, _, BYTES, ARRAY, CODE,
 INSTRUCTIONS) = range(200, 213)
TWO_BYTE, JOINED, THIN, LATIN1, EXTERNAL, SLICED = 0, 1, 5, 8, 10, 11
BASELINE, OPTIMISED = 10, 12
SOURCE = b"one\r\ntwo\nthree\nfour"


def integer(value):
    return value << 32


def numbers(*values):
    text = b""
    for value in values:
        while value > 127:
            text += bytes([value & 127 | 128])
            value >>= 7
        text += bytes([value])
    return text


def position(word, inlining=0):
    return (SOURCE.index(word) + 1) << 1 | inlining << 31


class Heap:
    def __init__(self):
        self.bytes = bytearray(FRAME_BYTES)

    def raw(self, data):
        self.bytes += bytes(-len(self.bytes) % 32)
        address = START + len(self.bytes)
        self.bytes += data
        return address

    def new(self, kind, *fields, data=b""):
        its_map = self.raw(struct.pack("<12xH", kind)) + 1
        return self.raw(struct.pack(f"<{1 + len(fields)}Q", its_map, *fields) + data) + 1

    def table(self, data):
        return self.new(BYTES, integer(len(data)), data=data)

    def array(self, *items):
        return self.new(ARRAY, integer(len(items)), *items)

    def positions(self, *entries):
        offset, last, data = -1, 0, b""
        for next_offset, value in entries:
            change = value - last
            data += numbers((next_offset - offset) << 1, change << 1 ^ change >> 63)
            offset, last = next_offset, value
        return self.table(data)

    def function(self, data=0):
        url = b"xfile:///a%20b.js?v=1"
        whole = self.new(LATIN1, integer(len(url)), data=url)
        file = self.new(SLICED, integer(len(url) - 1), whole, integer(1))
        source = self.new(EXTERNAL, integer(len(SOURCE)), 0, self.raw(SOURCE))
        script = self.new(SCRIPT, source, file, 0, 0, 0, 0, 0, integer(7))
        wide = self.new(TWO_BYTE, integer(1), data="大".encode("utf-16le"))
        last = self.new(THIN, integer(1), wide)
        name = self.new(JOINED, integer(3), self.new(LATIN1, integer(2), data=b"a."), last)
        scope = self.new(SCOPE, 0, 0, integer(1), 0, 0, name, 0, 0, 0, name)
        return self.new(SHARED, data, 0, scope, 0, script)

    def code(self, kind, deopt, table):
        """Returns where its instructions start."""
        code = self.new(CODE, deopt, table, 0, 0, 0, kind << 32, 100)
        start = self.new(INSTRUCTIONS, code, 0, 0, data=b"\x90" * 100) - 1 + 32
        struct.pack_into("<Q", self.bytes, code - 1 + 40 - START, start)
        return start


def heap_with(tier, is_stale=False):
    """In a stale frame the bytecode is left from a call of some other function."""
    heap = Heap()
    # Bytecode 0 is a prefix, and 4 takes two bytes, or three after that.
    sizes = heap.raw(bytes([1, 1, 1, 1, 2, 1, 1, 1, 1, 1, 1, 1, 3]) + bytes(256))
    lines = heap.positions((0, position(b"two")), (6, position(b"three")), (8, position(b"four")))
    bytecode = heap.new(BYTECODE, integer(9), 0, lines, 0, 0, 0, 0,
                        data=bytes([4, 0, 0, 4, 0, 0, 4, 0, 5]))
    shared = heap.function(heap.new(BYTECODE, integer(9)) if is_stale else bytecode)
    pc = 0
    if tier == BASELINE:
        pc = heap.code(BASELINE, bytecode, heap.table(numbers(10, 20, 30, 20, 20))) + 70
    elif tier == OPTIMISED:
        calls = heap.table(struct.pack("<Qi4x", position(b"one"), 1))
        deopt = heap.array(heap.array(0, heap.function() | 2), heap.new(WRAPPER, shared), calls)
        pc = heap.code(OPTIMISED, deopt, heap.positions(
            (0, position(b"four")), (70, position(b"three", 1)), (71, position(b"two")))) + 70
    closure = heap.new(CLOSURE, 0, 0, 0, shared)
    struct.pack_into("<5Q", heap.bytes, 0, pc, closure, bytecode, 63 + 6, sizes)
    return bytes(heap.bytes) + bytes(256)


def heaps():
    return [heap_with(tier) for tier in (None, BASELINE, OPTIMISED)]
