"""Selects and labels the measurements in the tables of docs/performance.md."""

from dataclasses import dataclass

import cases
from cases import MEBIBYTE, OPERATION_COUNT, SPARSE_WORKLOAD, Variant


@dataclass(frozen=True)
class Quantity:
    """A metric of a workload in a case, multiplied by `scale`."""

    label: str
    case_name: str
    workload: str
    metric: str = "mean_us"
    scale: float = 1
    is_count: bool = False


@dataclass(frozen=True)
class VariantTable:
    """Has a row for each MPI and variant, and a column for each quantity."""

    variants: tuple[Variant, ...]
    quantities: tuple[Quantity, ...]


@dataclass(frozen=True)
class TimeTable:
    """Has a row for each time and MPI, and columns for the variants and their ratios to plain."""

    variants: tuple[Variant, ...]
    quantities: tuple[Quantity, ...]


SPARSE_LATENCY = Quantity("Median latency (µs)", "sparse", SPARSE_WORKLOAD, "median_us")
SPARSE_CPU = Quantity("CPU (%)", "sparse", SPARSE_WORKLOAD, "cpu_percent")
SPARSE_VARIANTS = (*cases.MAIN_VARIANTS, *cases.SLEEP_LOOPS, *cases.VENDOR_SLEEP_MODES)


def make_sparse_columns(case_name: str) -> tuple[Quantity, ...]:
    """Return the columns for the sparse workload of a case."""
    return (
        Quantity("Sparse latency (µs)", case_name, SPARSE_WORKLOAD, "median_us"),
        Quantity("Sparse CPU (%)", case_name, SPARSE_WORKLOAD, "cpu_percent"),
    )


def make_rows(case_name: str, workloads: dict[str, str]) -> tuple[Quantity, ...]:
    """Return the mean times of a case, for a dictionary from label to workload."""
    return tuple(Quantity(label, case_name, workload) for label, workload in workloads.items())


def make_time_table(variants: tuple[Variant, ...], *rows: tuple[Quantity, ...]) -> TimeTable:
    """Return a table with the concatenation of `rows`."""
    return TimeTable(variants, sum(rows, ()))


# The keys are the placeholders of performance.md.in.
TABLES: dict[str, VariantTable | TimeTable] = {
    "headline": VariantTable(
        cases.MAIN_VARIANTS,
        (
            Quantity("Busy round trip (µs)", "ping_pong", "ping_pong:8"),
            *make_sparse_columns("sparse"),
            Quantity("Idle CPU (%)", "idle", "idle", "cpu_percent"),
            Quantity("Oversubscribed step (ms)", "oversubscribed", "halo_exchange", scale=1e-3),
        ),
    ),
    "ping_pong": VariantTable(
        (*cases.MAIN_VARIANTS, cases.DEFERRED, cases.CALLBACK, cases.DIRECT),
        (
            Quantity("8 B round trip (µs)", "ping_pong", "ping_pong:8"),
            Quantity("4 KiB round trip (µs)", "ping_pong", "ping_pong:4096"),
        ),
    ),
    "operations": make_time_table(
        cases.MAIN_VARIANTS,
        make_rows(
            "operations",
            {
                "One 8 B message of a stream": "stream:64",
                "Barrier": "barrier",
                "Allreduce, 8 B": "allreduce:8",
                "Allreduce, 64 KiB": "allreduce:65536",
                "All-to-all, 64 KiB": "alltoall:65536",
                "Put and flush, 8 B": "put_and_flush",
            },
        ),
        make_rows(
            "large_messages",
            {
                "Round trip, 1 MiB": f"ping_pong:{MEBIBYTE}",
                "Round trip, 16 MiB": f"ping_pong:{16 * MEBIBYTE}",
            },
        ),
        make_rows(
            "pipelined_messages", {"Round trip, 16 MiB, pipelined": f"ping_pong:{16 * MEBIBYTE}"}
        ),
    ),
    "sparse": VariantTable(SPARSE_VARIANTS, (SPARSE_LATENCY, SPARSE_CPU)),
    "oversubscribed": VariantTable(
        (cases.PLAIN, cases.SPINNING, cases.YIELD_LOOP, cases.LAUNCHER, cases.LIBRARY),
        (Quantity("Step (ms)", "oversubscribed", "halo_exchange", scale=1e-3),),
    ),
    "hosts": VariantTable(
        cases.MAIN_VARIANTS,
        (Quantity("Busy round trip (µs)", "hosts", "ping_pong:8"), *make_sparse_columns("hosts")),
    ),
    "shared_cores": make_time_table(
        cases.MAIN_VARIANTS,
        make_rows("compute_thread", {"Compute thread": "compute_thread"}),
        make_rows("compute_thread_test", {"Compute thread, `MPI_Test` loop": "compute_thread"}),
        make_rows("busy_process", {"Busy process": "ping_pong:8"}),
    ),
    "late_peers": make_time_table(
        cases.MAIN_VARIANTS,
        make_rows(
            "accumulate",
            {
                "Accumulate of 32 elements under a lock": "locked_accumulate:32",
                "Strided accumulate of 100 elements": "strided_accumulate:100",
                "Strided accumulate of 20,000 elements": "strided_accumulate:20000",
            },
        ),
        make_rows(
            "partial_collectives",
            {
                "Partial gather, 64 KiB": "partial_gather:65536",
                "Partial gatherv, 64 KiB": "partial_gatherv:65536",
                "Partial scan, 8 B": "partial_scan:8",
            },
        ),
        make_rows(
            "overlapping_communicators",
            {"Allreduce on overlapping communicators": "overlapping_communicators"},
        ),
    ),
    "mixed_calls": make_time_table(
        cases.MAIN_VARIANTS,
        make_rows(
            "direct_calls",
            {
                "Direct send, 8 B": "direct_send:8",
                "Direct receive, 1 MiB": f"direct_receive:{MEBIBYTE}",
                "Direct strided receive, 4 MiB": f"direct_strided_receive:{4 * MEBIBYTE}",
            },
        ),
        make_rows(
            "plain_peer",
            {"Strided round trip to a plain rank, 4 MiB": f"strided_ping_pong:{4 * MEBIBYTE}"},
        ),
    ),
    "pending": make_time_table(
        cases.MAIN_VARIANTS,
        make_rows("send_backlog", {"Completing all sends": f"send_backlog:{OPERATION_COUNT}"}),
        make_rows(
            "pending_requests",
            {
                "Round trip beside sends": f"pending_sends:{OPERATION_COUNT}",
                "Round trip beside receives": f"pending_receives:{OPERATION_COUNT}",
            },
        ),
        make_rows(
            "pending_probes",
            {"Round trip beside `async_receive_message`": f"pending_probes:{OPERATION_COUNT}"},
        ),
    ),
    "blocked_threads": VariantTable(
        cases.UNMODIFIED_VARIANTS,
        tuple(
            Quantity(
                f"CPU with {count} blocked (%)",
                "blocked_threads",
                f"blocked_threads:{count}",
                "cpu_percent",
            )
            for count in cases.BLOCKED_THREAD_COUNTS
        ),
    ),
    "threads": make_time_table(
        cases.UNMODIFIED_VARIANTS,
        tuple(
            Quantity(
                f"{label}, {statistic}", "calls_beside_blocked_thread", name, f"{statistic}_us"
            )
            for label, name in (
                ("Local calls beside a blocked thread", "local_calls"),
                ("Exchange beside a blocked thread", "exchange_beside_blocked_thread"),
            )
            for statistic in ("mean", "maximum")
        ),
        make_rows(
            "threaded_operations",
            {
                "Synchronous send on four threads": "threaded_synchronous_send:4",
                "Put and flush on four threads": "threaded_put_and_flush:4",
            },
        ),
        make_rows("progress_thread", {"Get served by MPICH's progress thread": "passive_get"}),
    ),
    "resources": VariantTable(
        cases.UNMODIFIED_VARIANTS,
        tuple(
            Quantity(
                label.format(count), f"resources_{count}", "resource_usage", metric, is_count=True
            )
            for label, metric in (
                ("Descriptors, {} ranks", "descriptor_count"),
                ("Mapped, {} ranks (KiB)", "mapped_kib"),
                ("Resident, {} ranks (KiB)", "resident_kib"),
            )
            for count in cases.RESOURCE_RANK_COUNTS
        ),
    ),
}
