"""Run by gdb: prints each thread's frames, without those that it infers from debug information."""

import json

import gdb


def pcs(thread):
    thread.switch()
    frame = gdb.newest_frame()
    for _ in range(200):
        if frame is None:
            return
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            yield None if frame.type() == gdb.SIGTRAMP_FRAME else frame.pc()
        try:
            frame = frame.older()
        except gdb.error:  # It is lost in generated code.
            return


print(json.dumps([(thread.ptid[1], list(pcs(thread))) for thread in gdb.selected_inferior().threads()]))
