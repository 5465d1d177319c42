"""A series as small line plots in SVG. Each starts at zero, so that a slight change looks slight."""

from collections.abc import Iterator

from .markup import Markup, tag
from .series import Plot, Series

WIDTH, HEIGHT = 470, 132
LEFT, RIGHT, TOP, BOTTOM = 74, 460, 10, 110  # of the area within the axes


def plot_figure(series: Series, plot: Plot) -> Markup:
    keys = []
    for number, (name, values) in enumerate(plot.lines.items()):
        first, *_, last = (value for value in values if value is not None)
        change = plot.amount(last) if first == last else f"{plot.amount(first)} → {plot.amount(last)}"
        keys.append(tag("span", f"{name}: {change}", class_=f"key c{number}"))
    drawing = tag("svg", *_parts(series, plot), viewBox=f"0 0 {WIDTH} {HEIGHT}", class_="plot", role="img")
    return tag("figure", tag("figcaption", tag("b", plot.title), *keys), drawing)


def _parts(series: Series, plot: Plot) -> Iterator[Markup]:
    times, highest = series.times, max(value or 0 for values in plot.lines.values() for value in values)

    def x_of(time: float) -> float:
        return LEFT + (RIGHT - LEFT) * (time - times[0]) / (times[-1] - times[0])

    def y_of(value: int) -> float:
        return BOTTOM - (BOTTOM - TOP) * value / highest

    for level in dict.fromkeys([0, highest // 2, highest]):
        yield tag("path", d=f"M{LEFT},{y_of(level):.1f}H{RIGHT}", class_="grid")
        yield tag("text", plot.amount(level) if level else "0", x=LEFT - 8, y=y_of(level) + 4, text_anchor="end")
    for time, anchor in ((times[0], "start"), (times[-1], "end")):
        yield tag("text", series.time_text(time), x=x_of(time), y=HEIGHT - 4, text_anchor=anchor)
    for number, (name, values) in enumerate(plot.lines.items()):
        points = [(time, value) for time, value in zip(times, values, strict=True) if value is not None]
        path = "M" + "L".join(f"{x_of(time):.1f},{y_of(value):.1f}" for time, value in points)
        yield tag("path", d=Markup(path), class_=f"course c{number}")
        for time, value in points:
            tooltip = tag("title", f"{name} at {series.time_text(time)}: {plot.amount(value)}")
            yield tag("circle", tooltip, cx=x_of(time), cy=y_of(value), r=3, class_=f"c{number}")
