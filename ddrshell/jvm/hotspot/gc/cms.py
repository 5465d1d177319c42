"""The concurrent mark-sweep collector. Its young generation is Serial's, and its sweep moves nothing."""

from ddrshell.jvm.hotspot.gc.serial import Serial


class ConcurrentMarkSweep(Serial):
    name = "CMS"
