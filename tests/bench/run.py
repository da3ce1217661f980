#!/usr/bin/env python3
"""Builds and runs the benchmark, and writes docs/performance.md from the stored results."""

import argparse
import contextlib
import dataclasses
import sys
import time
from pathlib import Path

import builds
from builds import BenchmarkError, Build
from cases import CASES, PLAIN, Case, Variant
from jobs import SUCCEEDED, JobOutcome, make_launch_command, run_busy_processes, run_job
from page import ResultSet, write_page
from results import (
    CaseResult,
    VariantResult,
    divide_measurements,
    format_measurement,
    load_results,
    parse_metrics,
    save_result,
)

REFERENCE_SUFFIX = "@reference"
QUICK_DURATION_FACTOR = 0.1
# A job's timeout is this constant plus this multiple of its workloads' measuring time.
STARTUP_TIMEOUT_SECONDS = 10
DURATION_TIMEOUT_FACTOR = 4


def make_rank_command(case: Case, variant: Variant, build: Build) -> list[str]:
    """Return the command of one rank."""
    suffix = "_hosts" if case.transport == "hosts" else ""
    program = build.program_directory / f"doze_bench_{variant.program}{suffix}"
    launcher = [build.properties["launcher"]] if variant.uses_launcher else []
    return [*launcher, str(program), variant.mode, f"{case.seconds:g}", *case.workloads]


def make_job_command(case: Case, variant: Variant, build: Build) -> list[str]:
    """Return the command that starts all ranks."""
    transport = case.transport
    if transport == "hosts":
        # MPICH 4.0 reaches TCP only through UCX.
        transport = "tcp:2" if build.mpi_family in {"openmpi", "intel"} else "ucx:2"
    rank_command = make_rank_command(case, variant, build)
    if case.has_plain_peer:
        peer_command = [":", "-n", "1", *make_rank_command(case, PLAIN, build)]
        return make_launch_command(build, transport, 1) + rank_command + peer_command
    return make_launch_command(build, transport, case.rank_count) + rank_command


def run_variant(case: Case, variant: Variant, build: Build) -> JobOutcome:
    """Run one job."""
    # This is Open MPI's default, which launch-ranks would otherwise override.
    is_oversubscribed = case.rank_count > len(builds.CORES)
    environment = {"OMPI_MCA_mpi_yield_when_idle": str(int(is_oversubscribed))}
    return run_job(
        make_job_command(case, variant, build),
        {**environment, **case.environment, **variant.environment},
        STARTUP_TIMEOUT_SECONDS + DURATION_TIMEOUT_FACTOR * case.seconds * len(case.workloads),
    )


def run_case(case: Case, build: Build, reference: Build | None) -> CaseResult:
    """Run the variants in alternation, with doze's variants also for `reference`."""
    jobs = []
    for variant in case.get_variants(build.mpi_name):
        jobs.append((variant.name, variant, build))
        if reference and variant.uses_doze:
            jobs.append((variant.name + REFERENCE_SUFFIX, variant, reference))
    result = CaseResult(case.name, builds.describe_machine(), builds.describe_toolchain(build))
    result.variants = {name: VariantResult() for name, _, _ in jobs}
    with run_busy_processes() if case.has_busy_processes else contextlib.nullcontext():
        for _ in range(case.round_count):
            for name, variant, variant_build in jobs:
                # A variant that hangs costs one timeout, not one for each round.
                if result.variants[name].status == SUCCEEDED:
                    outcome = run_variant(case, variant, variant_build)
                    result.variants[name].record_job(outcome, parse_metrics(outcome.output))
            jobs.reverse()
    return result


def print_result(result: CaseResult) -> None:
    """Print each metric's medians, with the ratios to plain MPI and to the reference."""
    seconds = sum(sum(variant.job_seconds) for variant in result.variants.values())
    print(f"{result.mpi_name}, {result.case_name} ({seconds:.1f} s)")
    keys = dict.fromkeys(key for variant in result.variants.values() for key in variant.samples)
    for key in keys:
        print(f"  {key}")
        for name in result.variants:
            value = result.get_median(name, key)
            line = f"    {name:<20}{format_measurement(value):>10}"
            for label, other_name in (
                ("plain", PLAIN.name),
                ("reference", name + REFERENCE_SUFFIX),
            ):
                ratio = divide_measurements(value, result.get_median(other_name, key))
                if ratio is not None and other_name != name:
                    line += f"{format_measurement(ratio):>10} times {label}"
            print(line)
    for name, variant in result.variants.items():
        if variant.status != SUCCEEDED:
            print(f"  {name} {variant.status}. Its last output:\n{variant.failure_output}")
    sys.stdout.flush()


def select_cases(arguments: argparse.Namespace) -> list[Case]:
    """Return the cases that the command line names, with its duration and round count."""
    cases_by_name = {case.name: case for case in CASES}
    selected_cases = []
    for name in arguments.cases or cases_by_name:
        if name not in cases_by_name:
            raise BenchmarkError(
                f"unknown case {name!r}, expected one of: {' '.join(cases_by_name)}"
            )
        case = cases_by_name[name]
        selected_cases.append(
            dataclasses.replace(
                case,
                seconds=case.seconds * (QUICK_DURATION_FACTOR if arguments.quick else 1),
                round_count=arguments.rounds or (1 if arguments.quick else case.round_count),
            )
        )
    return selected_cases


def run_cases(arguments: argparse.Namespace, result_directory: Path) -> list[str]:
    """Build, measure and store the results. Return a description of each job that failed."""
    selected_cases = select_cases(arguments)
    selected_builds = builds.prepare_builds(arguments.build or builds.DEFAULT_MPI_FAMILIES)
    references: list[Build | None] = []
    for build in selected_builds:
        if not arguments.quick:
            build.require_optimization()
        prefix = arguments.reference
        references.append(builds.prepare_reference_build(build, prefix) if prefix else None)
    start_time = time.monotonic()
    failures = []
    for build, reference in zip(selected_builds, references, strict=True):
        for case in selected_cases:
            if not case.get_variants(build.mpi_name):
                continue
            result = run_case(case, build, reference)
            save_result(result, result_directory)
            print_result(result)
            failures += [
                f"{build.mpi_name}, {case.name}, {name}: {variant.status}"
                for name, variant in result.variants.items()
                if variant.status != SUCCEEDED
            ]
    print(f"Measured for {time.monotonic() - start_time:.0f} s. Results are in {result_directory}")
    return failures


def update_page(result_directory: Path, *, is_quick: bool) -> None:
    """Write the page to docs if the results are complete, or beside the results of a quick run."""
    results = ResultSet(load_results(result_directory))
    if not is_quick and not results.is_complete():
        print("The page is unchanged: it needs results of all cases under Open MPI and MPICH.")
        return
    directory = result_directory if is_quick else builds.SOURCE_DIRECTORY / "docs"
    write_page(results, directory)
    print(f"Wrote {directory / 'performance.md'}")


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"Cases: {' '.join(case.name for case in CASES)}"
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help="default: all cases")
    parser.add_argument(
        "--build",
        action="append",
        help="openmpi, mpich or a configured build directory; repeatable; default: both MPIs",
    )
    parser.add_argument("--rounds", type=int, help="replace every case's round count")
    parser.add_argument(
        "--quick", action="store_true", help="check that the cases run, and leave docs unchanged"
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--reference",
        metavar="PREFIX",
        help="also measure the doze that is installed in PREFIX, and leave docs unchanged; "
        "{mpi} in PREFIX stands for openmpi or mpich",
    )
    mode.add_argument("--page-only", action="store_true", help="write the page and measure nothing")
    arguments = parser.parse_args()
    if arguments.rounds is not None and arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}, expected at least 1")
    return arguments


def main() -> int:
    """Return 1 if a job failed or timed out, and 2 if the benchmark could not run."""
    arguments = parse_arguments()
    name = "comparison" if arguments.reference else "quick" if arguments.quick else "results"
    result_directory = builds.OUTPUT_DIRECTORY / name
    try:
        failures = [] if arguments.page_only else run_cases(arguments, result_directory)
        if not arguments.reference:
            update_page(result_directory, is_quick=arguments.quick)
    except BenchmarkError as error:
        print(f"{sys.argv[0]}: {error}", file=sys.stderr)
        return 2
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
