"""HTML and SVG elements. Every string is escaped unless it is already an element."""

from html import escape

from .limits import bounded_text


class Markup(str):
    """Text that is safe to put in a page as it is."""


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """Return an element. `class_` is written `class`, and `marker_end` `marker-end`. None is left out."""
    pairs = ((key.rstrip("_").replace("_", "-"), value) for key, value in attributes.items() if value is not None)
    opening = name + "".join(f' {key}="{_escaped(value)}"' for key, value in pairs)
    return Markup(f"<{opening}>{''.join(_escaped(child) for child in children if child is not None)}</{name}>")


def _escaped(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return escape(bounded_text(f"{value:.1f}" if isinstance(value, float) else str(value)))
