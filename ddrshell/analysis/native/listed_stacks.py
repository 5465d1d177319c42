"""Native stacks that a text lists, in the form of those that are unwound from a core."""

from collections.abc import Sequence

from ddrshell.analysis.native.code_names import listed_name
from ddrshell.analysis.native.unwinder import NativeFrame, NativeStack
from ddrshell.arch.printed import UNKNOWN
from ddrshell.model.listings import ListedFrame


def listed_stack(frames: Sequence[ListedFrame]) -> NativeStack:
    registers = UNKNOWN.registers({})
    return NativeStack(
        [
            NativeFrame(each.pc, registers, listed_name(each), each.java, gap=each.gap, dump_line=each.dump_line)
            for each in frames
        ]
    )
