"""Draws latency against CPU usage as SVG, on logarithmic axes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree import ElementTree

import cases

WIDTH, HEIGHT = 680, 400
LEFT, RIGHT, TOP, BOTTOM = 70, 650, 40, 345
DOZE_COLOR, SLEEP_LOOP_COLOR, MPI_COLOR = "#0969da", "#57606a", "#bc4c00"


@dataclass(frozen=True)
class PlotPoint:
    """One variant's result in the sparse case."""

    mpi_name: str
    variant: cases.Variant
    latency_us: float
    cpu_percent: float


class LogarithmicAxis:
    """Maps a range that contains `values` to the coordinates from `start` to `end`."""

    def __init__(self, values: Sequence[float], start: float, end: float) -> None:
        """Start at a power of ten, cover at least 1 to 100, and leave room for the last label."""
        first_exponent = math.floor(math.log10(min([1, *values])))
        end_exponent = math.log10(2 * max([100, *values]))
        self.exponents = range(first_exponent, math.floor(end_exponent) + 1)
        self.start = start
        self.decade_length = (end - start) / (end_exponent - first_exponent)

    def get_coordinate(self, value: float) -> float:
        """Return the coordinate of a positive value."""
        return round(self.start + (math.log10(value) - self.exponents[0]) * self.decade_length, 1)


def add_element(
    parent: ElementTree.Element, tag: str, text: str = "", **attributes: object
) -> None:
    """Append a child. Underscores in the attribute names become hyphens."""
    converted = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
    ElementTree.SubElement(parent, tag, converted).text = text


def draw_axes(svg: ElementTree.Element, x_axis: LogarithmicAxis, y_axis: LogarithmicAxis) -> None:
    """Draw the grid, the tick labels and the axis titles."""
    for exponent in x_axis.exponents:
        x = x_axis.get_coordinate(10.0**exponent)
        add_element(svg, "line", x1=x, y1=TOP, x2=x, y2=BOTTOM, stroke="#d0d7de")
        add_element(svg, "text", f"{10.0**exponent:,g}", x=x, y=BOTTOM + 18, text_anchor="middle")
    for exponent in y_axis.exponents:
        y = y_axis.get_coordinate(10.0**exponent)
        add_element(svg, "line", x1=LEFT, y1=y, x2=RIGHT, y2=y, stroke="#d0d7de")
        add_element(svg, "text", f"{10.0**exponent:,g}", x=LEFT - 8, y=y + 4, text_anchor="end")
    x_title, y_title = "Median latency (µs)", "CPU of the waiting rank (%)"
    add_element(svg, "text", x_title, x=(LEFT + RIGHT) / 2, y=HEIGHT - 14, text_anchor="middle")
    rotation = f"translate(20 {(TOP + BOTTOM) / 2}) rotate(-90)"
    add_element(svg, "text", y_title, transform=rotation, text_anchor="middle")


def get_point_style(point: PlotPoint) -> tuple[str, str, int, str]:
    """Return the label, the color, the label's horizontal offset and its anchor."""
    variant = point.variant
    if variant in cases.SLEEP_LOOPS:
        is_first = variant == cases.SLEEP_LOOPS[0]
        label = variant.label if is_first else variant.label.partition(", ")[2]
        return label, SLEEP_LOOP_COLOR, 9, "start"
    if variant in cases.VENDOR_SLEEP_MODES:
        return point.mpi_name, MPI_COLOR, -9, "end"
    # doze's two points are close together, so their labels are on opposite sides.
    if variant == cases.LAUNCHER:
        return "doze launcher", DOZE_COLOR, -9, "end"
    if variant == cases.LIBRARY:
        return "doze library", DOZE_COLOR, 9, "start"
    return variant.label, MPI_COLOR, 9, "start"


def render_plot(points: Sequence[PlotPoint], mpi_name: str) -> str:
    """Return the SVG document. The points of the test-and-sleep loops are connected."""
    points = [point for point in points if point.latency_us > 0 and point.cpu_percent > 0]
    x_axis = LogarithmicAxis([point.latency_us for point in points], LEFT, RIGHT)
    y_axis = LogarithmicAxis([point.cpu_percent for point in points], BOTTOM, TOP)
    svg = ElementTree.Element(
        "svg",
        {"font-family": "sans-serif", "font-size": "13"},
        xmlns="http://www.w3.org/2000/svg",
        width=str(WIDTH),
        height=str(HEIGHT),
        viewBox=f"0 0 {WIDTH} {HEIGHT}",
    )
    add_element(svg, "rect", width=WIDTH, height=HEIGHT, fill="white")
    title = f"Waiting for a message every 10 ms under {mpi_name}"
    add_element(svg, "text", title, x=(LEFT + RIGHT) / 2, y=24, text_anchor="middle")
    draw_axes(svg, x_axis, y_axis)
    sleep_loop_coordinates = []
    for point in points:
        x, y = x_axis.get_coordinate(point.latency_us), y_axis.get_coordinate(point.cpu_percent)
        label, color, offset, anchor = get_point_style(point)
        add_element(svg, "circle", cx=x, cy=y, r=4.5, fill=color)
        add_element(
            svg, "text", label, x=round(x + offset), y=round(y - 4), fill=color, text_anchor=anchor
        )
        if point.variant in cases.SLEEP_LOOPS:
            sleep_loop_coordinates.append(f"{x},{y}")
    polyline = " ".join(sleep_loop_coordinates)
    add_element(svg, "polyline", points=polyline, fill="none", stroke=SLEEP_LOOP_COLOR)
    ElementTree.indent(svg)
    return ElementTree.tostring(svg, encoding="unicode") + "\n"
