#!/usr/bin/env python3
"""Times the Intel MPI Benchmarks with and without the launcher, and lists the slow cases."""

import argparse
import json
import re
import shutil
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

import builds
from builds import BenchmarkError, Build
from jobs import SUCCEEDED, make_launch_command, run_job
from results import VariantResult, divide_measurements, format_measurement

SUITES = ("MPI1", "NBC", "RMA", "EXT")
MESSAGE_SIZES = (8, 512, 4096, 32768, 262144, 1048576)
# At most 500 repetitions and 8 MB for each benchmark and message size. IMB's -time option is not
# used, because it omits the remaining sizes of a slow benchmark.
IMB_OPTIONS = ("-iter", "500,8")
TIME_COLUMNS = ("t[usec]", "t_max[usec]", "t_pure[usec]", "t_ovrl[usec]")
RATIO_LIMIT = 1.5
JOB_TIMEOUT_SECONDS = 30
# How long after --time-limit the jobs of the last round are terminated.
OVERRUN_TIMEOUT_SECONDS = 15

# Maps each suite to the results of its variants, "plain" and "launcher".
SuiteResults = dict[str, dict[str, VariantResult]]


def parse_times(output: str) -> dict[str, float]:
    """Return the times in IMB's tables, keyed by benchmark, mode, message size and column."""
    times = {}
    benchmark = ""
    headings: list[str] = []
    for line in output.splitlines():
        fields = line.split()
        if match := re.match(r"# Benchmarking (\S+)", line):
            benchmark, headings = match[1], []
        elif match := re.match(r"#\s+MODE: (\S+)", line):
            benchmark += f" ({match[1].lower()})"
        elif "#repetitions" in fields:
            headings = fields
        elif len(fields) == len(headings) and re.fullmatch(r"[\d. ]+", line):
            row = dict(zip(headings, fields, strict=True))
            size = f", {row['#bytes']} B" if "#bytes" in row else ""
            for column in TIME_COLUMNS:
                if column in row:
                    times[f"{benchmark}{size}, {column.removesuffix('[usec]')}"] = float(
                        row[column]
                    )
    return times


def stage_programs(imb_directory: Path, build: Build, directory: Path) -> dict[str, Path]:
    """Return the program of each available suite, in a copy that loads the MPI of `build`."""
    if build.mpi_family == "openmpi":
        raise BenchmarkError(f"--build uses {build.mpi_name}, expected an MPI with MPICH's ABI")
    programs = {suite: imb_directory / f"IMB-{suite}" for suite in SUITES}
    programs = {suite: path for suite, path in programs.items() if path.is_file()}
    if not programs:
        raise BenchmarkError(f"{imb_directory} has no IMB program, expected IMB-MPI1 or another")
    if build.mpi_family == "intel":
        return programs
    # The programs' RPATH, $ORIGIN/../lib, takes precedence over LD_LIBRARY_PATH.
    libraries = map(Path, build.properties["mpi_libraries"].split(";"))
    mpi_library = next(path for path in libraries if re.match(r"libmpi(ch)?\.so", path.name))
    for name in ("bin", "lib"):
        (directory / name).mkdir()
    (directory / "lib" / "libmpi.so.12").symlink_to(mpi_library.resolve())
    return {suite: Path(shutil.copy(path, directory / "bin")) for suite, path in programs.items()}


def run_suites(
    commands: dict[str, list[str]], build: Build, round_count: int, time_limit: float
) -> SuiteResults:
    """Run up to `round_count` rounds, and start none that is expected to exceed `time_limit`."""
    launcher = build.properties["launcher"]
    prefixes: list[tuple[str, list[str]]] = [("plain", []), ("launcher", [launcher])]
    results = {suite: {name: VariantResult() for name, _ in prefixes} for suite in commands}
    deadline = time.monotonic() + time_limit
    for round_index in range(round_count):
        round_start_time = time.monotonic()
        for suite, command in commands.items():
            for name, prefix in prefixes:
                if results[suite][name].status == SUCCEEDED:
                    job_command = make_launch_command(build, "shm", 2) + prefix + command
                    remaining_seconds = deadline + OVERRUN_TIMEOUT_SECONDS - time.monotonic()
                    timeout_seconds = max(0, min(JOB_TIMEOUT_SECONDS, remaining_seconds))
                    outcome = run_job(job_command, {}, timeout_seconds)
                    results[suite][name].record_job(outcome, parse_times(outcome.output))
        prefixes.reverse()
        round_seconds = time.monotonic() - round_start_time
        print(f"Round {round_index + 1} took {round_seconds:.1f} s", flush=True)
        if time.monotonic() + round_seconds > deadline:
            break
    return results


def list_findings(suite: str, plain: VariantResult, launcher: VariantResult) -> list[str]:
    """Return a line for each job that did not succeed and each median ratio above RATIO_LIMIT."""
    findings = [
        f"IMB-{suite} {name} {result.status}. Its last output:\n{result.failure_output}"
        for name, result in (("without the launcher", plain), ("with the launcher", launcher))
        if result.status != SUCCEEDED
    ]
    if not findings and (not plain.samples or plain.samples.keys() != launcher.samples.keys()):
        findings.append(f"IMB-{suite} printed no times, or different cases in the two variants")
    for key in plain.samples:
        plain_time, launcher_time = plain.get_median(key), launcher.get_median(key)
        ratio = divide_measurements(launcher_time, plain_time)
        if ratio is not None and ratio > RATIO_LIMIT:
            findings.append(
                f"IMB-{suite} {key}: {format_measurement(ratio)} times plain "
                f"({plain_time:.2f} µs plain, {launcher_time:.2f} µs with the launcher)"
            )
    return findings


def parse_arguments() -> argparse.Namespace:
    """Parse the command line."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("imb_directory", type=Path, help="the directory that contains IMB-MPI1")
    parser.add_argument("--build", default="mpich", help="mpich or a configured build directory")
    parser.add_argument("--rounds", type=int, default=9, help="the maximum round count")
    parser.add_argument("--time-limit", type=float, default=100, help="seconds for all rounds")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}, expected at least 1")
    return arguments


def measure_suites(arguments: argparse.Namespace) -> SuiteResults:
    """Build the launcher, run the suites, and store every round's times."""
    build = builds.prepare_builds([arguments.build])[0]
    build.require_optimization()
    with tempfile.TemporaryDirectory() as directory:
        size_file = Path(directory) / "message_sizes"
        size_file.write_text("".join(f"{size}\n" for size in MESSAGE_SIZES))
        programs = stage_programs(arguments.imb_directory.resolve(), build, Path(directory))
        print(f"Running {', '.join(path.name for path in programs.values())} on {build.mpi_name}")
        commands = {
            suite: [str(path), "-msglen", str(size_file), *IMB_OPTIONS]
            for suite, path in programs.items()
        }
        results = run_suites(commands, build, arguments.rounds, arguments.time_limit)
    result_file = builds.OUTPUT_DIRECTORY / f"imb-{build.mpi_family}.json"
    result_file.parent.mkdir(parents=True, exist_ok=True)
    result_file.write_text(json.dumps(results, default=asdict, indent=1) + "\n")
    print(f"All times are in {result_file}")
    return results


def main() -> int:
    """Return 1 if there is a slow case or a failed job, and 2 if the suites could not run."""
    try:
        results = measure_suites(parse_arguments())
    except BenchmarkError as error:
        print(f"{sys.argv[0]}: {error}", file=sys.stderr)
        return 2
    finding_count = 0
    for suite, variants in results.items():
        findings = list_findings(suite, variants["plain"], variants["launcher"])
        finding_count += len(findings)
        time_count = len(variants["plain"].samples)
        print(f"IMB-{suite}: {time_count} times, {len(findings)} findings", *findings, sep="\n  ")
    return 1 if finding_count else 0


if __name__ == "__main__":
    sys.exit(main())
