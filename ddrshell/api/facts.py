"""The types of `case.facts`, for a rule's annotations, and the constants that go with them."""

from ddrshell.analysis.crash.failed_code import FailedCode
from ddrshell.analysis.crash.released_buffer import ReleasedBuffer
from ddrshell.analysis.crash.shortage import Shortage
from ddrshell.analysis.facts.catalogue.heap import DOMINANT_SHARE, NOTABLE_SHARE, Accumulation
from ddrshell.analysis.facts.collector import CollectorHealth
from ddrshell.analysis.facts.dead_workers import DeadTask, Orphaned
from ddrshell.analysis.facts.descriptors import DescriptorGroup, Descriptors
from ddrshell.analysis.facts.exit import HeldExit
from ddrshell.analysis.facts.footprint import Footprint, MallocUse, NativeOwners
from ddrshell.analysis.facts.garbage import EndedThread, ExceptionGroup, Failure
from ddrshell.analysis.facts.growth import Growth
from ddrshell.analysis.facts.health import NEARLY_FULL
from ddrshell.analysis.facts.holders import FILLING, FINALIZER_QUEUE
from ddrshell.analysis.facts.loaders import LoaderGroup
from ddrshell.analysis.facts.loans import Unreturned
from ddrshell.analysis.facts.loops import Loop
from ddrshell.analysis.facts.lost_blocks import BlockOwners
from ddrshell.analysis.facts.progress import Progress
from ddrshell.analysis.facts.signals import Unsignalled
from ddrshell.analysis.facts.stalls import Stall
from ddrshell.analysis.facts.thread_keepers import Keeping
from ddrshell.analysis.facts.threads import ThreadFamily, ThreadGroup, is_saturated
from ddrshell.analysis.facts.trigger import FATAL, Trigger
from ddrshell.analysis.facts.waits import FullQueue
from ddrshell.analysis.verdict.measures import request_measures
from ddrshell.javalib.frames import relevant_frame
from ddrshell.model.incident import Reason

__all__ = [
    "DOMINANT_SHARE",
    "FATAL",
    "FILLING",
    "FINALIZER_QUEUE",
    "NEARLY_FULL",
    "NOTABLE_SHARE",
    "Accumulation",
    "BlockOwners",
    "CollectorHealth",
    "DeadTask",
    "DescriptorGroup",
    "Descriptors",
    "EndedThread",
    "ExceptionGroup",
    "FailedCode",
    "Failure",
    "Footprint",
    "FullQueue",
    "Growth",
    "HeldExit",
    "Keeping",
    "LoaderGroup",
    "Loop",
    "MallocUse",
    "NativeOwners",
    "Orphaned",
    "Progress",
    "Reason",
    "ReleasedBuffer",
    "Shortage",
    "Stall",
    "ThreadFamily",
    "ThreadGroup",
    "Trigger",
    "Unreturned",
    "Unsignalled",
    "is_saturated",
    "relevant_frame",
    "request_measures",
]
