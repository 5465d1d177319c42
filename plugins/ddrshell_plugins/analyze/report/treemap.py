"""The top of the dominator tree as nested rectangles, each as large as what its object retains."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ddrshell.analysis.heap.dominators import TOP
from ddrshell.analysis.heap.stages import HeapStages
from ddrshell.api import Case, size_text

from .markup import Markup, tag

WIDTH, HEIGHT = 960, 480
HEADER, MARGIN, CHARACTER = 18, 3, 6.7  # sizes in pixels
LEAST_SHARE = 1 / 80
MAX_DEPTH = 4
COLOURS = 6  # in page.css


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Tile(NamedTuple):
    size: int
    label: str | None  # None for the object's own bytes
    node: int | None = None  # None for many small objects


class Treemap:
    def __init__(self, heap: HeapStages, case: Case) -> None:
        self._tree, self._index, self._case = heap.dominators(), heap.index(), case
        self._total = self._tree.total(None).bytes
        self._least = max(self._total * LEAST_SHARE, 1)

    def figure(self) -> Markup:
        tiles = self._draw(TOP, self._total, Box(0, 0, WIDTH, HEIGHT), 0, 0)
        caption = f"What keeps the {size_text(self._total)} of live objects: a box holds all that its object retains"
        drawing = tag("svg", *tiles, viewBox=f"0 0 {WIDTH} {HEIGHT}", class_="treemap", role="img")
        return tag("figure", tag("figcaption", caption), drawing)

    def _draw(self, node: int, size: int, box: Box, depth: int, colour: int) -> Iterator[Markup]:
        for number, (tile, place) in enumerate(_laid_out(self._tiles(node, size), box)):
            if tile.label is None:
                continue
            x, y, width, height = place
            shade, amount = colour if depth else number % COLOURS, size_text(tile.size)
            text = _label(tile.label, amount, int((width - 2 * MARGIN) / CHARACTER))
            address = "" if tile.node is None else f", at {self._index.address(tile.node):#x}"
            yield tag(
                "g",
                tag("title", f"{tile.label}: {amount}, {tile.size / self._total:.1%}{address}"),
                tag("rect", **place._asdict(), class_=f"c{shade}"),
                tag("text", text, x=x + MARGIN + 1, y=y + 13) if text and height >= HEADER else None,
            )
            if tile.node is not None and depth < MAX_DEPTH and height > 2.5 * HEADER and width > 3 * HEADER:
                inside = Box(x + MARGIN, y + HEADER, width - 2 * MARGIN, height - HEADER - MARGIN)
                yield from self._draw(tile.node, tile.size, inside, depth + 1, shade)

    def _tiles(self, node: int, size: int) -> list[Tile]:
        """Return a node's children as tiles. Those too small to draw are gathered by class, and then into one."""
        children, index = self._tree.children(node), self._index
        sizes = self._tree.bytes_of(children)
        large = int(np.count_nonzero(sizes >= self._least))
        tiles = [
            Tile(int(sizes[at]), self._case.object(index.object(children[at])), int(children[at]))
            for at in range(large)
        ]
        small, rows = children[large:], index.rows[children[large:]]
        by_class = np.bincount(rows, sizes[large:])
        for row in np.flatnonzero(by_class >= self._least):
            members = small[rows == row]
            tiles.append(Tile(int(by_class[row]), f"{len(members):,} of {index.object(members[0]).java_class.name}"))
        tiles.sort(key=lambda tile: -tile.size)
        drawn, retained = sum(tile.size for tile in tiles), int(sizes.sum())
        rest = [Tile(retained - drawn, "smaller objects"), Tile(size - retained, None)]
        return [tile for tile in [*tiles, *rest] if tile.size]


def _label(label: str, amount: str, room: int) -> str:
    """Return the longest form that fits whole; the tooltip has the rest."""
    words = [word if label.startswith('"') else word.rpartition(".")[2] for word in label.split(" ")]
    simple, innermost = " ".join(words), " ".join(word.rpartition("$")[2] for word in words)
    forms = (f"{simple}  {amount}", f"{innermost}  {amount}", innermost, amount)
    return next((form for form in forms if len(form) <= room), "")


def _laid_out(tiles: Sequence[Tile], box: Box) -> Iterator[tuple[Tile, Box]]:
    """Yield each tile with its place, by halving the tiles by size and the box along its longer side."""
    if len(tiles) < 2:
        yield from ((tile, box) for tile in tiles)
        return
    sums = list(accumulate(tile.size for tile in tiles))
    cut = min(range(1, len(tiles)), key=lambda count: abs(2 * sums[count - 1] - sums[-1]))
    share, (x, y, width, height) = sums[cut - 1] / sums[-1], box
    if width >= height:
        first, second = Box(x, y, width * share, height), Box(x + width * share, y, width * (1 - share), height)
    else:
        first, second = Box(x, y, width, height * share), Box(x, y + height * share, width, height * (1 - share))
    yield from _laid_out(tiles[:cut], first)
    yield from _laid_out(tiles[cut:], second)
