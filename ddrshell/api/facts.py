"""The types of `case.facts`, for a rule's annotations, and the constants that go with them."""

from ddrshell.analysis.facts.catalogue import DOMINANT_SHARE, NOTABLE_SHARE, Accumulation, Exhaustion, Facts
from ddrshell.analysis.facts.failure import FailedCode, Trigger
from ddrshell.analysis.facts.health import NEARLY_FULL
from ddrshell.analysis.facts.holders import FILLING, FINALIZER_QUEUE
from ddrshell.analysis.facts.loaders import LoaderGroup
from ddrshell.analysis.facts.threads import ThreadFamily, ThreadGroup, is_saturated
from ddrshell.model.incident import Reason

__all__ = [
    "DOMINANT_SHARE",
    "FILLING",
    "FINALIZER_QUEUE",
    "NEARLY_FULL",
    "NOTABLE_SHARE",
    "Accumulation",
    "Exhaustion",
    "Facts",
    "FailedCode",
    "LoaderGroup",
    "Reason",
    "ThreadFamily",
    "ThreadGroup",
    "Trigger",
    "is_saturated",
]
