"""Evidence that several rules give in the same words."""

from collections.abc import Iterator
from itertools import islice

from ddrshell.analysis.facts.catalogue.threads import Requests
from ddrshell.analysis.facts.data import sentence
from ddrshell.analysis.verdict.findings import Measure

SHOWN = 2  # URLs, and statements


def request_measures(requests: Requests) -> Iterator[Measure]:
    """Yield how many threads serve each of the commonest URLs, and run each of the commonest statements."""
    among = f"of a random {requests.sample} " if requests.sample else ""
    for verb, counts in (("serving", requests.urls), ("running", requests.statements)):
        for text, count in islice(counts.items(), SHOWN):
            yield Measure(count, "thread", sentence("{}{} {}", among, verb, text))
