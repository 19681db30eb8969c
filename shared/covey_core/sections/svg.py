"""A small SVG canvas. Text goes through ElementTree, so it is always escaped."""

import colorsys
import math
from collections.abc import Callable
from xml.etree import ElementTree

INK, MUTED, RULE = "#1f2933", "#616e7c", "#d9dee4"
LETTER = 6.8  # About the width of one, in pixels.
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c7b00", "#5d3a9b"]

Scale = Callable[[float], float]


def cluster_colour(number: int) -> str:
    if number < len(_COLOURS):
        return _COLOURS[number]
    parts = colorsys.hls_to_rgb(number * 0.381966 % 1, (0.36, 0.5, 0.62)[number % 3], 0.55)
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


def shortened(text: str, length: int = 32) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def linear(low: float, high: float, start: float, end: float) -> Scale:
    return lambda value: start + (value - low) / ((high - low) or 1) * (end - start)


def round_ticks(low: float, high: float, most: int = 6) -> list[float]:
    if not high > low:
        return [low]
    power = 10 ** math.floor(math.log10((high - low) / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if (high - low) / (power * factor) <= most)
    return [step * n for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


class Canvas:
    def __init__(self, title: str, width: float, height: float) -> None:
        size = {"width": f"{width:.0f}", "height": f"{height:.0f}", "viewBox": f"0 0 {width:.0f} {height:.0f}"}
        font = {"font-family": "Helvetica, Arial, sans-serif", "font-size": "12"}
        self._root = ElementTree.Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", **size, **font})
        self.add("title").text = title
        self.box(0, 0, width, height, "white")

    def add(self, tag: str, **attributes: object) -> ElementTree.Element:
        texts = {k.replace("_", "-"): f"{v:.2f}" if isinstance(v, float) else str(v) for k, v in attributes.items()}
        return ElementTree.SubElement(self._root, tag, texts)

    def box(self, x: float, y: float, width: float, height: float, fill: str, **more: object) -> None:
        self.add("rect", x=x, y=y, width=max(width, 0.0), height=max(height, 0.0), fill=fill, **more)

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **more: object) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **more)

    def text(self, x: float, y: float, words: str, anchor: str = "start", fill: str = INK, **more: object) -> None:
        """Centred on y."""
        self.add("text", x=x, y=y + 4, text_anchor=anchor, fill=fill, **more).text = words

    def axis(self, ticks: dict[float, str], y: float, start: float, end: float, top: float | None = None) -> None:
        """`ticks` has each one's position and label. With `top`, they become grid lines."""
        self.line(start, y, end, y, MUTED)
        for x, label in ticks.items():
            self.line(x, y + 4, x, y if top is None else top, MUTED if top is None else RULE)
            self.text(x, y + 13, label, "middle", MUTED)

    def __str__(self) -> str:
        return ElementTree.tostring(self._root, "unicode")
