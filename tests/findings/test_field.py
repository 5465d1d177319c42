"""Troubles that people have reported get their cause and names, and the healthy JVMs that resemble them no finding."""

import pytest

from support.incidents import IN_THE_FIELD, judged_once

# In the kit's order, one to a line.
CASES = [
    # The heap
    "MetricPerPath",
    "WholeResultSet",
    "CancelledTimeouts",
    "SlowSubscriber",
    "TlsAsLength",
    "ProxyPerCall",
    "ClientPerRequest",
    # Memory outside the heap, and descriptors
    "BufferPerThread",
    "UnclosedGzip",
    "UnclosedListing",
    "ReadAfterUnmap",
    # Waits
    "LoggingDeadlock",
    "ReadThenWrite",
    "BlockingCallback",
    "LeakedConnections",
    "NoReadTimeout",
    "FullConsolePipe",
    "ForgottenExecutor",
    # Threads that have ended, or spin
    "DeadLogWriter",
    "RingInHashMap",
    # Healthy
    "HealthyBoundedCache",
    "HealthyBatchJob",
    "HealthyIdleServer",
    "HealthyLongPolls",
]


@pytest.mark.parametrize("name", CASES)
def test_the_first_finding_has_the_cause_and_the_names(name):
    expected = IN_THE_FIELD[name]
    found = [record for record in judged_once(name, "!analyze --heap") if record["kind"] == "finding"]
    if expected["cause"] is None:
        assert not found
    else:
        assert found and found[0]["cause"] in expected["cause"].split(), found
        assert set(expected["names"]) <= {*found[0]["threads"], *found[0]["classes"]}
