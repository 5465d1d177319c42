"""Real PHD files, and a writer of small ones in every dialect, for what no real file at hand shows."""

from typing import NamedTuple

from support.cores import OPENJ9_FOLDER, full_tier, missing

PUBLIC = OPENJ9_FOLDER.with_name("public-text")
MAGIC = b"\0\x12portable heap dump"
PRIMITIVES = {"boolean": 1, "char": 2, "float": 4, "double": 8, "byte": 1, "short": 2, "int": 4, "long": 8}
LIBRARY = {
    "java.lang.Class": "java.lang.Object",
    "java.lang.ClassLoader": "java.lang.Object",
    "java.lang.Thread": "java.lang.Object",
    "java.lang.ThreadGroup": "java.lang.Object",
    "java.lang.ThreadLocal": "java.lang.Object",
    "java.lang.ref.Reference": "java.lang.Object",
    "java.lang.ref.ReferenceQueue": "java.lang.Object",
    "java.lang.ref.SoftReference": "java.lang.ref.Reference",
    "java.lang.ref.WeakReference": "java.lang.ref.Reference",
    "java.lang.ThreadLocal$ThreadLocalMap$Entry": "java.lang.ref.WeakReference",
    "java.util.WeakHashMap$Entry": "java.lang.ref.WeakReference",
}
INSTANCE = 24  # bytes
ARRAY_HEADER = 16


def public(name):
    full_tier()
    path = PUBLIC / "phd" / f"{name}.phd"
    return path if path.exists() else missing(f"no {path}; set DDRSHELL_OPENJ9_CORES")


class Dialect(NamedTuple):
    version: int = 6
    word: int = 8
    is_j9: bool = True
    all_hashed: bool = False
    base: int = 0x1000_0000


class Item:
    def __init__(self, address, size, kind, references, length=None, hash_code=0):
        self.address, self.size, self.kind, self.length, self.hash_code = address, size, kind, length, hash_code
        self.references = list(references)

    def __str__(self):
        return hex(self.address)


def number(value, width):
    return (value % (1 << 8 * width)).to_bytes(width, "big")


def text(value):
    return number(len(value.encode()), 2) + value.encode()


def width_code(*values):
    return next(code for code in range(4) if all(abs(value) < 1 << ((8 << code) - 1) for value in values))


class Heap:
    """Objects lie back to back in the order in which they are made. Classes are written last, as OpenJ9 does."""

    def __init__(self, dialect=None):
        self.dialect = dialect or Dialect()
        self.top, self.objects, self.classes = self.dialect.base, [], {}
        self.define("java.lang.Object", None)
        for name, parent in LIBRARY.items():
            self.define(name, parent)
        self.define("[Ljava.lang.Object;")

    def define(self, name, parent="java.lang.Object", references=()):
        """A class's first reference is its loader."""
        self.classes[name] = self._place(INSTANCE, self.classes.get(parent), references)
        return self.classes[name]

    def new(self, name, *references, hash_code=0):
        java_class = self.classes.get(name) or self.define(name)
        self.objects.append(self._place(INSTANCE, java_class, references, hash_code=hash_code))
        return self.objects[-1]

    def array(self, element, length, references=(), hash_code=0):
        size = ARRAY_HEADER + length * PRIMITIVES.get(element, self.dialect.word)
        self.objects.append(self._place(size, self.classes.get(element, element), references, length, hash_code))
        return self.objects[-1]

    def _place(self, size, *rest, **named):
        item = Item(self.top, (size + 7) & -8, *rest, **named)
        self.top += item.size
        return item

    def header(self):
        version, word, is_j9, all_hashed, _ = self.dialect
        flags = (word == 8) | 2 * all_hashed | 4 * is_j9
        return MAGIC + number(version, 4) + number(flags, 4) + b"\1\4" + text("JRE 1.8.0 of a test") + b"\2\2"

    def records(self, previous=0):
        """Each object's record, and then each class's."""
        self._previous, self._recent, self._turn = previous, [None] * 4, 0
        writers = [(self._instance if item.length is None else self._array, item) for item in self.objects]
        return [write(item) for write, item in writers] + [self._class(*each) for each in self.classes.items()]

    def encoded(self):
        return self.header() + b"".join(self.records()) + b"\3"

    def _gaps(self, item, references):
        shift = 2 if self.dialect.is_j9 or self.dialect.version == 5 else 3
        gap, self._previous = (item.address - self._previous) >> shift, item.address
        gaps = [(each.address - item.address) >> shift for each in references]
        code = width_code(*gaps)
        return gap, code, b"".join(number(each, 1 << code) for each in gaps)

    def _hash(self, item):
        if self.dialect.is_j9 and self.dialect.all_hashed:
            return number(item.hash_code, 2)
        return number(item.hash_code, 4) if item.hash_code else b""

    def _long_start(self, tag, item, gap, code, hash_flag=2):
        flags = width_code(gap) << 6 | code << 4 | hash_flag * bool(item.hash_code)
        return bytes([tag, flags]) + number(gap, 1 << width_code(gap))

    def _instance(self, item):
        references = [item.kind] * (self.dialect.is_j9 and self.dialect.version == 4) + item.references
        (gap, code, written), count = self._gaps(item, references), len(references)
        own, flags = number(item.kind.address, self.dialect.word), count << 3 | width_code(gap) << 2 | code
        is_brief = width_code(gap) < 2 and len(self._hash(item)) < 4
        if is_brief and count < 4 and item.kind in self._recent:
            tag = 0x80 | self._recent.index(item.kind) << 5 | flags
            return bytes([tag]) + number(gap, 1 << width_code(gap)) + self._hash(item) + written
        self._recent[self._turn % 4], self._turn = item.kind, self._turn + 1
        if is_brief and count < 8:
            return bytes([0x40 | flags]) + number(gap, 1 << width_code(gap)) + own + self._hash(item) + written
        return self._long_start(4, item, gap, code) + own + self._hash(item) + number(count, 4) + written

    def _array(self, item):
        version, word, is_j9, *_ = self.dialect
        size = number(item.size // 4, 4) if version >= 6 else b""
        if item.kind in PRIMITIVES:
            gap, kind = self._gaps(item, ())[0], list(PRIMITIVES).index(item.kind)
            code = width_code(gap, item.length)
            start, width = bytes([0x20 | kind << 2 | code]), 1 << code
            if len(self._hash(item)) == 4:
                start, width = bytes([7, kind << 5 | 0x10 * bool(code) | 2]), word if code else 1
            return start + number(gap, width) + number(item.length, width) + self._hash(item) + size
        own = [self.classes["[Ljava.lang.Object;"]] * (is_j9 and version == 4)
        gap, code, written = self._gaps(item, own + item.references)
        start = self._long_start(8, item, gap, code) + number(item.kind.address, word) + self._hash(item)
        return start + number(len(own + item.references), 4) + written + number(item.length + len(own), 4) + size

    def _class(self, name, item):
        gap, code, written = self._gaps(item, item.references)
        size = INSTANCE if self.dialect.is_j9 else INSTANCE - 3 * self.dialect.word
        start = self._long_start(6, item, gap, code, hash_flag=8) + number(size, 4) + self._hash(item)
        parent = number(item.kind.address if item.kind else 0, self.dialect.word)
        return start + parent + text(name.replace(".", "/")) + number(len(item.references), 4) + written
