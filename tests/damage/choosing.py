"""Turns a seed into damage."""

import random

from damage.harm import Harm

PAGE = 4096
KINDS = {"words": 72, "pages": 10, "scattered": 4, "lost": 9, "cut": 5}
WORDS_IN_A_CASE = (1, 1, 2, 4, 8, 16, 24, 40)
UNRECORDED = ("heap", "printed", "layouts", "elf", "libraries")
SCATTERED_WRITES = 300


class Chooser:
    def __init__(self, targets, image, seed):
        self._targets, self._image, self._random = targets, image, random.Random(seed)
        self._commands = [group for group in targets if group not in UNRECORDED]

    def harm(self):
        pick = self._random
        (kind,) = pick.choices(list(KINDS), KINDS.values())
        if kind == "cut":
            return Harm(length=max(self._word()[1], 1))
        if kind == "lost":
            pages = [self._word()[3] & -PAGE for _ in range(pick.choice((1, 2, 6)))]
            return Harm(lost=[(page, page + PAGE * pick.choice((1, 1, 16))) for page in pages])
        if kind == "scattered":
            return Harm([self._noise() for _ in range(SCATTERED_WRITES)])
        if kind == "pages":
            return Harm([self._page() for _ in range(pick.choice((1, 1, 3)))])
        return Harm([self._overwrite() for _ in range(pick.choice(WORDS_IN_A_CASE))])

    def _word(self):
        """What reads it, its offset, its size, its address, and what else is read there."""
        pick, targets = self._random, self._targets
        if pick.random() < 0.2:
            (group,) = pick.choices(UNRECORDED, (8, 4, 4, 4, 4))
        else:  # Halfway between an equal chance for each command and for each place in the code.
            (group,) = pick.choices(self._commands, [len(targets[name]) ** 0.75 for name in self._commands])
        site = pick.choice(sorted(targets[group]))
        offset, size, address = pick.choice(targets[group][site])
        if size not in (1, 2, 4, 8):
            whole, size = size, pick.choice([width for width in (1, 2, 4, 4, 8, 8, 8) if width <= size])
            skipped = pick.randrange(whole // size) * size
            offset, address = offset + skipped, address and address + skipped
        return site, offset, size, address, targets[group][site]

    def _stored(self, offset, size):
        return int.from_bytes(self._image[offset : offset + size], "little")

    def _overwrite(self):
        pick = self._random
        site, offset, size, address, alike = self._word()
        old, bits = self._stored(offset, size), size * 8
        values = {
            "zero": 0,
            "ones": -1,
            "small": pick.randrange(1, 70),
            "huge": pick.choice(((1 << bits - 1) - 1, 1 << bits - 1, 1 << pick.randrange(bits // 2, bits))),
            "millions": pick.randrange(100_000, 50_000_000),
            "flip": old ^ 1 << pick.randrange(bits),
            "near": old + pick.choice((-16, -8, -4, -1, 1, 4, 8, 16)),
            "random": pick.getrandbits(bits),
            "escapes": int.from_bytes(b"\x1b[2J\x07\n\x9b\xff", "little"),
            # The same field of another structure: in a list, that makes a cycle or a short cut.
            "sibling": self._stored(pick.choice(alike)[0], size),
        }
        if size >= 4:
            other = self._word()
            values |= {"itself": address - pick.choice((0, 0, 8, 16)), "other": other[3]}
            values |= {"confused": self._stored(other[1], size)}
        how = pick.choice([how for how, value in values.items() if (value - old) % (1 << bits)])
        return offset, (values[how] % (1 << bits)).to_bytes(size, "little").hex(), f"{how} for {old:#x} at {site}"

    def _noise(self):
        """32 random bytes: one time in ten in a library's pages, and otherwise anywhere but in the file's headers."""
        pick, libraries = self._random, self._targets["libraries"]
        offset, size, _ = pick.choice(libraries[pick.choice(sorted(libraries))])
        if pick.random() > 0.1:
            offset, size = PAGE, len(self._image) - PAGE
        return offset + pick.randrange(size), pick.randbytes(32).hex(), "noise"

    def _page(self):
        pick = self._random
        site, offset, _, address, _ = self._word()
        size, other = pick.choice((64, 512, PAGE, PAGE)), self._word()[1] & -8
        fills = {"zeros": bytes(size), "ones": b"\xff" * size, "noise": pick.randbytes(size)}
        fills |= {"a copy": self._image[other : other + size], "itself": address.to_bytes(8, "little") * (size // 8)}
        how = pick.choice(list(fills))
        return offset - (address or offset) % size, fills[how].hex(), f"{size} bytes of {how} at {site}"
