"""The kinds of waste. Nothing here loads numpy, so that a command's help can use it."""

from typing import Literal, get_args

WasteKind = Literal[
    "duplicate_string",
    "duplicate_array",
    "constant_array",
    "empty_collection",
    "sparse_collection",
    "colliding_map",
    "box",
    "duplicate_class",
]
KINDS: tuple[WasteKind, ...] = get_args(WasteKind)
OF_COLLECTIONS: tuple[WasteKind, ...] = ("empty_collection", "sparse_collection", "colliding_map")
