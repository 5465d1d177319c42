"""The order of findings, on plain data."""

import random

from ddrshell.analysis.verdict.ranker import ranked
from ddrshell.api import Finding, Rank


def finding(cause, **details):
    return Finding(cause, f"{cause}.", **details)


def order(*findings):
    return [each.cause for each in ranked(findings)]


def test_rank_comes_before_harm():
    findings = finding("small", weight=0.1), finding("large", weight=0.9), finding("fatal", rank=Rank.FATAL)
    assert order(*findings) == ["fatal", "large", "small"]


def test_a_cause_moves_in_front_of_what_it_explains_however_indirectly():
    effect, other = finding("effect", weight=0.9, subject="a"), finding("other", weight=0.5)
    middle, cause = finding("middle", subject="b", explains=["a"]), finding("cause", rank=Rank.SYMPTOM, explains=["b"])
    assert order(cause, other, middle, effect) == ["cause", "middle", "effect", "other"]


def test_a_root_cause_yields_only_to_its_equal():
    root = finding("root", rank=Rank.ROOT_CAUSE, weight=1, subject="a")
    assert order(root, finding("lesser", explains=["a"])) == ["root", "lesser"]
    assert order(root, finding("equal", rank=Rank.ROOT_CAUSE, explains=["a"])) == ["equal", "root"]


def test_a_finding_follows_whatever_explains_its_consumers():
    backlog = finding("queue_backlog", weight=1, subject="queue", follows=["consumer"])
    assert order(backlog, finding("deadlock", explains=["consumer"])) == ["deadlock", "queue_backlog"]


def test_a_dead_worker_comes_before_what_it_usually_causes_unless_the_heap_killed_it():
    waiting, victim = finding("bottleneck", weight=1), finding("dead_worker", classes=["java.lang.OutOfMemoryError"])
    assert order(waiting, finding("dead_worker")) == ["dead_worker", "bottleneck"]
    assert order(waiting, victim) == ["bottleneck", "dead_worker"]


def test_an_observation_comes_last_whatever_it_explains():
    seen = finding("seen", rank=Rank.OBSERVATION, weight=1, explains=["a"])
    assert order(seen, finding("symptom", rank=Rank.SYMPTOM, subject="a")) == ["symptom", "seen"]


def test_an_observation_that_a_finding_explains_is_left_out():
    assert order(finding("seen", rank=Rank.OBSERVATION, subject="a"), finding("cause", explains=["a"])) == ["cause"]


def test_in_a_circle_the_most_harmful_comes_first():
    circle = finding("less", subject="a", explains=["b"]), finding("more", weight=1, subject="b", explains=["a"])
    assert order(*circle) == ["more", "less"]


def test_findings_on_one_subject_are_one_and_lose_no_evidence():
    later = finding("later", subject="a", evidence=["shared", "own"], next=["!b"], classes=["B"])
    (merged,) = ranked([later, finding("first", weight=1, subject="a", evidence=["shared"], next=["!a"])])
    assert (merged.cause, merged.evidence) == ("first", ["shared", "later.", "own"])
    assert (merged.next, merged.classes) == (["!a", "!b"], ["B"])
    assert order(finding("one"), finding("other")) == ["one", "other"]


def test_whatever_explains_whatever_each_finding_is_listed_once():
    chance, ranks = random.Random(1), [rank for rank in Rank if rank != Rank.OBSERVATION]
    for _ in range(200):
        findings = [
            finding(str(at), rank=chance.choice(ranks), subject=at, explains=chance.sample(range(6), 2))
            for at in range(6)
        ]
        assert sorted(order(*findings)) == list("012345")
