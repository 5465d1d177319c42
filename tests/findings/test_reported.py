"""Troubles from public reports, and healthy look-alikes, that were staged without sight of the rules."""

import pytest

from support.cores import narrowed
from support.incidents import REPORTED, judged_once

# One core does not tell these from a slow peer and from a long task.
UNDECIDED = ("BatchInsert", "ShortPacket")
EXPECTED = {name: case for kit in REPORTED.values() for name, case in kit.items() if name not in UNDECIDED}
# Each has a mechanism that no other kit has.
IN_CI = """
    AsyncClient ClusterNode DriverEvents FileWatchers OversizedSends ProgressOverlay ReportClient ShardRecovery
    HealthyGroupCommit HealthyNetworkBuffers
"""


@pytest.mark.parametrize("name", narrowed(EXPECTED, EXPECTED.keys() - IN_CI.split()))
def test_the_first_finding_has_the_cause_and_the_names(name):
    expected, found = (
        EXPECTED[name],
        [each for each in judged_once(name, "!analyze --heap") if each["kind"] == "finding"],
    )
    if expected["cause"] is None:
        assert not found
    else:
        assert found and found[0]["cause"] in expected["cause"].split(), found
        assert set(expected["names"]) <= {*found[0]["threads"], *found[0]["classes"]}
