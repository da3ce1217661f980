"""Runs one job with a timeout."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from builds import CORES, SOURCE_DIRECTORY, Build

LAUNCH_SCRIPT = SOURCE_DIRECTORY / "tests" / "support" / "launch-ranks"
SUCCEEDED = "succeeded"
FAILED = "failed"
TIMED_OUT = "timed out"
# How long the process manager may take to end its ranks after SIGTERM.
TERMINATION_TIMEOUT_SECONDS = 3


@dataclass(frozen=True)
class JobOutcome:
    """The status of a job, and its standard output and standard error."""

    status: str
    output: str
    wall_seconds: float


def make_launch_command(build: Build, transport: str, rank_count: int) -> list[str]:
    """Return the start of a command that runs a program on `rank_count` ranks."""
    return [str(LAUNCH_SCRIPT), build.properties["mpirun"], transport, str(rank_count)]


def terminate_process_group(process: subprocess.Popen[bytes]) -> None:
    """End the process group that `process` leads."""
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, signal_number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(TERMINATION_TIMEOUT_SECONDS)


def wait_for_status(process: subprocess.Popen[bytes], timeout_seconds: float) -> str:
    """Wait on a pidfd. Popen.wait polls if it has a timeout, which would preempt the ranks."""
    with open(os.pidfd_open(process.pid), "rb") as process_file:
        if not select.select([process_file], [], [], timeout_seconds)[0]:
            return TIMED_OUT
    return SUCCEEDED if process.wait() == 0 else FAILED


def run_job(
    command: Sequence[str], environment: Mapping[str, str], timeout_seconds: float
) -> JobOutcome:
    """Run `command` with doze's default settings, and with no preloaded library."""
    inherited_environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("DOZE_") and name != "LD_PRELOAD"
    }
    start_time = time.monotonic()
    # A pipe would stay open if a rank outlived its process manager.
    with tempfile.TemporaryFile() as output_file:
        process = subprocess.Popen(
            command,
            env={**inherited_environment, **environment},
            stdin=subprocess.DEVNULL,
            stdout=output_file,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            status = wait_for_status(process, timeout_seconds)
        finally:
            terminate_process_group(process)
        output_file.seek(0)
        output = output_file.read().decode(errors="replace")
    return JobOutcome(status, output, time.monotonic() - start_time)


@contextlib.contextmanager
def run_busy_processes() -> Iterator[None]:
    """Keep one spinning process on each core."""
    # The loop also ends if this script is killed.
    program = f"import os\nwhile os.getppid() == {os.getpid()}: sum(range(100_000))"
    with contextlib.ExitStack() as stack:
        for core in CORES:
            process = subprocess.Popen([sys.executable, "-c", program], process_group=0)
            stack.callback(terminate_process_group, process)
            os.sched_setaffinity(process.pid, {core})
        yield
