"""Stores the measurements, in one JSON file for each MPI and case."""

import json
import re
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from jobs import FAILED, SUCCEEDED, JobOutcome

# Enough of a failed job's output to show its error message.
OUTPUT_EXCERPT_LENGTH = 2000

# A number, the status of the job that did not produce it, or None for a variant that was not run.
Measurement = float | str | None


@dataclass
class VariantResult:
    """The rounds of one variant. The first job that does not succeed is the last one."""

    status: str = SUCCEEDED
    # The key is "WORKLOAD METRIC", and the list has one value for each round.
    samples: dict[str, list[float]] = field(default_factory=dict)
    job_seconds: list[float] = field(default_factory=list)
    failure_output: str = ""

    def record_job(self, outcome: JobOutcome, values: dict[str, float]) -> None:
        """Add the status of a job, and the values that it printed."""
        for key, value in values.items():
            self.samples.setdefault(key, []).append(value)
        self.job_seconds.append(round(outcome.wall_seconds, 3))
        if outcome.status != SUCCEEDED:
            self.status = outcome.status
            self.failure_output = outcome.output[-OUTPUT_EXCERPT_LENGTH:]

    def get_median(self, key: str) -> float | str:
        """Return the median over the rounds, or a status: a median never hides a failed job."""
        if self.status != SUCCEEDED:
            return self.status
        return statistics.median(self.samples[key]) if key in self.samples else FAILED


@dataclass
class CaseResult:
    """The results of one case under one MPI."""

    case_name: str
    machine: dict[str, str]
    toolchain: dict[str, str]
    variants: dict[str, VariantResult] = field(default_factory=dict)

    @property
    def mpi_name(self) -> str:
        """The name and the version of the MPI."""
        return self.toolchain["MPI"]

    def get_median(self, variant_name: str, key: str) -> Measurement:
        """Return VariantResult.get_median, or None if the variant was not run."""
        variant = self.variants.get(variant_name)
        return variant.get_median(key) if variant else None


def parse_metrics(output: str) -> dict[str, float]:
    """Return the values of the complete "result WORKLOAD METRIC VALUE" lines in a job's output."""
    matches = re.findall(r"^result (\S+ \S+) (\d[\d.e+-]*)\n", output, re.MULTILINE)
    return {key: float(value) for key, value in matches}


def save_result(result: CaseResult, directory: Path) -> None:
    """Write `directory`/MPI/CASE.json."""
    path = directory / result.mpi_name.lower().replace(" ", "-") / f"{result.case_name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(asdict(result), indent=1) + "\n")


def load_results(directory: Path) -> list[CaseResult]:
    """Read every file that save_result wrote to `directory`."""
    results = []
    for path in sorted(directory.glob("*/*.json")):
        fields = json.loads(path.read_text())
        variants = {name: VariantResult(**value) for name, value in fields.pop("variants").items()}
        results.append(CaseResult(**fields, variants=variants))
    return results


def divide_measurements(numerator: Measurement, denominator: Measurement) -> float | None:
    """Return the ratio, or None unless both are numbers and `denominator` is positive."""
    if isinstance(numerator, float) and isinstance(denominator, float) and denominator > 0:
        return numerator / denominator
    return None


def format_measurement(value: Measurement) -> str:
    """Format a number with three significant digits and no exponent."""
    if value is None:
        return "n/a"
    if isinstance(value, str):
        return value
    if value == 0:
        return "0"
    rounded = f"{value:.2e}"
    decimal_count = max(0, 2 - int(rounded.partition("e")[2]))
    return f"{float(rounded):,.{decimal_count}f}"
