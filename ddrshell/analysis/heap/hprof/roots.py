"""Threads with their stacks, and roots."""

import struct
from collections.abc import Iterator, Sequence

from ddrshell.analysis.heap.hprof import format as f
from ddrshell.analysis.heap.hprof.classes import ClassRecords
from ddrshell.analysis.heap.hprof.contents import DumpedObjects
from ddrshell.analysis.heap.kernels.encoding import NO_TRACE
from ddrshell.model.classes import NATIVE
from ddrshell.model.roots import RootGroup
from ddrshell.model.threads import Frame, JavaThread

JNI_GLOBAL, JNI_LOCAL, JAVA_FRAME, STICKY_CLASS, THREAD_BLOCK, MONITOR, THREAD, UNKNOWN = 1, 2, 3, 5, 6, 7, 8, 0xFF
NO_LINE, NATIVE_LINE, NO_FRAME = -1, -3, -1


class RootRecords:
    def __init__(
        self, contents: DumpedObjects, strings: f.StringIds, classes: ClassRecords, groups: Sequence[RootGroup]
    ):
        self._contents, self._strings, self._classes = contents, strings, classes
        self._serials: dict[int, int] = {}  # by a thread's address
        self._depths: dict[Frame | None, int] = {}
        self._frame_ids: dict[bytes, int] = {}
        self.stacks = [f.record(f.TRACE, struct.pack(">III", NO_TRACE, 0, 0))]
        threads = contents.vm.threads.all()
        ids = contents.ids([thread.object for thread in threads]).tolist()
        self.roots = [self._thread(thread) for thread, key in zip(threads, ids, strict=True) if key]
        self.threads = len(self.roots)
        self.roots += dict.fromkeys(root for group in groups if not group.weak for root in self._root_records(group))

    def _thread(self, thread: JavaThread) -> bytes:
        serial = self._serials[thread.address] = len(self._serials) + 1
        ids = []
        with self._contents.vm.problems.guard(f'the stack of "{thread.name}"'):
            for depth, frame in enumerate(self._contents.vm.threads.frames(thread)):
                ids.append(self._frame_id(frame))
                self._depths[frame] = depth
        trace = struct.pack(f">III{len(ids)}Q", NO_TRACE + serial, serial, len(ids), *ids)
        self.stacks.append(f.record(f.TRACE, trace))
        return struct.pack(">BQII", THREAD, thread.object, serial, NO_TRACE + serial)

    def _frame_id(self, frame: Frame) -> int:
        method = frame.method
        texts = method.name, method.signature, method.owner.source_file or "Unknown Source"
        line = NATIVE_LINE if method.modifiers & NATIVE else frame.line or NO_LINE
        body = struct.pack(">QQQIi", *(self._strings[text] for text in texts), self._classes.serial(method.owner), line)
        if body not in self._frame_ids:
            self._frame_ids[body] = len(self._frame_ids) + 1
            self.stacks.append(f.record(f.FRAME, struct.pack(">Q", len(self._frame_ids)) + body))
        return self._frame_ids[body]

    def _root_records(self, group: RootGroup) -> Iterator[bytes]:
        tag, rest = self._form(group)
        for key in self._contents.ids(group.objects, group.exact).tolist():
            if key and tag == STICKY_CLASS and key not in self._contents.mirrors:
                yield struct.pack(">BQ", UNKNOWN, key)
            elif key and not (tag == THREAD_BLOCK and group.thread and key == group.thread.object):
                yield struct.pack(">BQ", tag, key) + rest

    def _form(self, group: RootGroup) -> tuple[int, bytes]:
        """Return the tag of a group's roots, and the bytes that follow each object's id."""
        serial = self._serials.get(group.thread.address) if group.thread else None
        if serial and group.kind in ("frame", "JNI local"):
            place = struct.pack(">Ii", serial, self._depths.get(group.frame, NO_FRAME))
            return JAVA_FRAME if group.kind == "frame" else JNI_LOCAL, place
        if serial and group.kind == "thread":
            return THREAD_BLOCK, struct.pack(">I", serial)
        if group.kind == "JNI global":
            return JNI_GLOBAL, bytes(f.ID_SIZE)
        return {"class": STICKY_CLASS, "monitor": MONITOR}.get(group.kind, UNKNOWN), b""
