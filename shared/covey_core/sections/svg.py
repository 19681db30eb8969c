"""A small SVG canvas. Text goes through ElementTree, so it is always escaped."""

import colorsys
import math
from collections.abc import Callable
from xml.etree import ElementTree

INK = "#1f2933"
MUTED = "#616e7c"
RULE = "#d9dee4"  # For grid lines and frames.
LETTER = 6.8  # About the width of one, in pixels.
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c7b00", "#5d3a9b"]
_GOLDEN_ANGLE = 0.381966  # As a share of a turn. Hues that are this far apart never repeat.

Scale = Callable[[float], float]


def cluster_colour(number: int) -> str:
    """A cluster's colour, as #rrggbb. It is the same in every figure."""
    if number < len(_COLOURS):
        return _COLOURS[number]
    hue = number * _GOLDEN_ANGLE % 1
    lightness = (0.36, 0.5, 0.62)[number % 3]
    channels = colorsys.hls_to_rgb(hue, lightness, 0.55)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def shortened(text: str, length: int = 32) -> str:
    """The text in at most `length` characters, with an ellipsis if it was cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def linear(low: float, high: float, start: float, end: float) -> Scale:
    """The scale that maps the values from `low` to `high` onto the pixels from `start` to `end`."""
    extent = (high - low) or 1
    return lambda value: start + (value - low) / extent * (end - start)


def round_ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round values for an axis: the multiples of 1, 2 or 5 times a power of ten, at most `most` steps in all."""
    if not high > low:
        return [low]
    power = 10 ** math.floor(math.log10((high - low) / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= most)
    first = math.ceil(low / step - 1e-9)
    last = math.floor(high / step + 1e-9)
    return [step * multiple for multiple in range(first, last + 1)]


class Canvas:
    """An SVG picture on a white ground. Positions are in pixels from the top left, and `str` gives its markup."""

    def __init__(self, title: str, width: float, height: float) -> None:
        size = {"width": f"{width:.0f}", "height": f"{height:.0f}", "viewBox": f"0 0 {width:.0f} {height:.0f}"}
        font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
        self._root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", **size, **font})
        self.add("title").text = title
        self.box(0, 0, width, height, "white")

    def add(self, tag: str, **attributes: object) -> ElementTree.Element:
        """Add any element. An underscore in an attribute's name stands for a hyphen."""
        texts = {
            name.replace("_", "-"): f"{value:.2f}" if isinstance(value, float) else str(value)
            for name, value in attributes.items()
        }
        return ElementTree.SubElement(self._root, tag, texts)

    def box(self, x: float, y: float, width: float, height: float, fill: str, **more: object) -> None:
        """Draw a rectangle whose top left corner is at (x, y). A negative size counts as 0."""
        self.add("rect", x=x, y=y, width=max(width, 0.0), height=max(height, 0.0), fill=fill, **more)

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **more: object) -> None:
        """Draw a straight line, by default in the colour of grid lines."""
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **more)

    def text(self, x: float, y: float, words: str, anchor: str = "start", fill: str = INK, **more: object) -> None:
        """Write one line, centred on y. `anchor` says whether x is its "start", "middle" or "end"."""
        self.add("text", x=x, y=y + 4, text_anchor=anchor, fill=fill, **more).text = words

    def axis(self, ticks: dict[float, str], y: float, start: float, end: float, top: float | None = None) -> None:
        """Draw a horizontal axis. `ticks` has each one's position and label. With `top`, they become grid lines."""
        self.line(start, y, end, y, MUTED)
        for x, label in ticks.items():
            if top is None:
                self.line(x, y + 4, x, y, MUTED)
            else:
                self.line(x, y + 4, x, top, RULE)
            self.text(x, y + 13, label, "middle", MUTED)

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, "unicode")
