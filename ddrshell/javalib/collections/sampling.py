"""Fair samples. The first few members are not typical of a queue, and every Nth is not of one with a pattern."""

from collections.abc import Iterable
from typing import TypeVar

Member = TypeVar("Member")


def sampled(members: Iterable[Member], size: int) -> tuple[list[Member], int]:
    """Return a random sample of at most `size` members, which is the same in every run, and how many there were."""
    from random import Random

    chance, sample, total = Random(0).random, list[Member](), 0
    for total, member in enumerate(members, 1):
        if total <= size:
            sample.append(member)
        elif (place := int(chance() * total)) < size:
            sample[place] = member
    return sample, total
