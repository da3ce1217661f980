"""Writes performance.md and the plot from stored results."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template

import cases
from builds import BENCH_DIRECTORY, DEFAULT_MPI_FAMILIES, MPI_NAMES, BenchmarkError
from cases import Variant
from plot import PlotPoint, render_plot
from results import CaseResult, Measurement, divide_measurements, format_measurement
from tables import (
    SPARSE_CPU,
    SPARSE_LATENCY,
    SPARSE_VARIANTS,
    TABLES,
    Quantity,
    TimeTable,
    VariantTable,
)


class ResultSet:
    """The results of one machine, with one toolchain for each MPI."""

    def __init__(self, results: Sequence[CaseResult]) -> None:
        """Raise BenchmarkError if `results` is empty, or mixes machines or toolchains."""
        if not results:
            raise BenchmarkError("there are no stored results; run the benchmark first")
        self.results = {(result.mpi_name, result.case_name): result for result in results}
        self.machine = results[0].machine
        self.toolchains = {result.mpi_name: result.toolchain for result in results}
        for result in results:
            actual = result.machine | result.toolchain
            expected = self.machine | self.toolchains[result.mpi_name]
            if actual != expected:
                raise BenchmarkError(
                    f"case {result.case_name!r} was measured with {actual}, and another case with "
                    f"{expected}; run all cases again"
                )
        self.mpi_names = sorted(
            self.toolchains, key=lambda name: (not name.startswith("Open MPI"), name)
        )

    def get_measurement(self, mpi_name: str, variant: Variant, quantity: Quantity) -> Measurement:
        """Return the scaled median of `quantity`."""
        result = self.results.get((mpi_name, quantity.case_name))
        if result is None:
            return None
        value = result.get_median(variant.name, f"{quantity.workload} {quantity.metric}")
        return value * quantity.scale if isinstance(value, float) else value

    def list_missing_cases(self, mpi_name: str) -> list[str]:
        """Return the names of the cases that apply to the MPI and have no result."""
        return [
            case.name
            for case in cases.CASES
            if case.get_variants(mpi_name) and (mpi_name, case.name) not in self.results
        ]

    def is_complete(self) -> bool:
        """Return whether every case has a result under some version of each default MPI."""
        return all(
            any(
                name.startswith(MPI_NAMES[family]) and not self.list_missing_cases(name)
                for name in self.mpi_names
            )
            for family in DEFAULT_MPI_FAMILIES
        )


def format_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], text_column_count: int = 2
) -> str:
    """Return a Markdown table whose columns after the text columns are aligned to the right."""
    alignments = ["---" if index < text_column_count else "---:" for index in range(len(headings))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, alignments, *rows))


def format_cell(value: Measurement, quantity: Quantity) -> str:
    """Format a count exactly, and any other value with format_measurement."""
    if quantity.is_count and isinstance(value, float):
        return f"{value:,.0f}"
    return format_measurement(value)


def render_variant_table(table: VariantTable, results: ResultSet) -> str:
    """Return `table` in Markdown, without the rows that have no result."""
    rows = []
    for mpi_name in results.mpi_names:
        for variant in table.variants:
            values = [results.get_measurement(mpi_name, variant, item) for item in table.quantities]
            if any(value is not None for value in values):
                rows.append([mpi_name, variant.label, *map(format_cell, values, table.quantities)])
    return format_table(["MPI", "Variant", *(item.label for item in table.quantities)], rows)


def render_time_table(table: TimeTable, results: ResultSet) -> str:
    """Return `table` in Markdown, without the rows that have no result."""
    rows = []
    for quantity in table.quantities:
        for mpi_name in results.mpi_names:
            values = [results.get_measurement(mpi_name, item, quantity) for item in table.variants]
            ratios = [divide_measurements(value, values[0]) for value in values[1:]]
            if any(value is not None for value in values):
                cells = map(format_measurement, [*values, *ratios])
                rows.append([quantity.label, mpi_name, *cells])
    time_headings = [f"{variant.label} (µs)" for variant in table.variants]
    ratio_headings = [f"{variant.label} / plain" for variant in table.variants[1:]]
    return format_table(["Case", "MPI", *time_headings, *ratio_headings], rows)


def render_page(results: ResultSet) -> str:
    """Return performance.md.in with its placeholders replaced."""
    toolchains = [results.toolchains[name] for name in results.mpi_names]
    substitutions = {
        name: render_variant_table(table, results)
        if isinstance(table, VariantTable)
        else render_time_table(table, results)
        for name, table in TABLES.items()
    }
    core_count = int(results.machine["Cores"])
    return Template((BENCH_DIRECTORY / "performance.md.in").read_text()).substitute(
        substitutions,
        machine=format_table(["Property", "Value"], results.machine.items()),
        toolchains=format_table(
            list(toolchains[0]), [list(item.values()) for item in toolchains], len(toolchains[0])
        ),
        core_count=core_count,
        oversubscribed_rank_count=cases.RANKS_PER_OVERSUBSCRIBED_CORE * core_count,
    )


def collect_plot_points(results: ResultSet) -> list[PlotPoint]:
    """Return the sparse case's points: all of the first MPI's, and the others' own sleep modes."""
    points = []
    for mpi_name in results.mpi_names:
        for variant in SPARSE_VARIANTS:
            latency = results.get_measurement(mpi_name, variant, SPARSE_LATENCY)
            cpu_percent = results.get_measurement(mpi_name, variant, SPARSE_CPU)
            is_selected = mpi_name == results.mpi_names[0] or variant in cases.VENDOR_SLEEP_MODES
            if is_selected and isinstance(latency, float) and isinstance(cpu_percent, float):
                points.append(PlotPoint(mpi_name, variant, latency, cpu_percent))
    return points


def write_page(results: ResultSet, directory: Path) -> None:
    """Write performance.md, waiting-cost.svg and waiting-cost.tsv to `directory`."""
    points = collect_plot_points(results)
    lines = ["mpi\tvariant\tmedian_latency_us\tcpu_percent"] + [
        f"{point.mpi_name}\t{point.variant.label}\t{point.latency_us:.4g}\t{point.cpu_percent:.4g}"
        for point in points
    ]
    (directory / "performance.md").write_text(render_page(results))
    (directory / "waiting-cost.tsv").write_text("\n".join(lines) + "\n")
    (directory / "waiting-cost.svg").write_text(render_plot(points, results.mpi_names[0]))
