"""The benchmark's cases. A case runs each of its variants as a separate job in every round."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from builds import CORES


@dataclass(frozen=True)
class Variant:
    """One way to run the workloads of a case."""

    name: str
    label: str
    program: str = "plain"
    mode: str = "blocking"
    uses_launcher: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    # A regular expression for the start of the names of the MPIs that have this variant.
    mpi_pattern: str = ""

    @property
    def uses_doze(self) -> bool:
        """Whether any code of doze is loaded."""
        return self.uses_launcher or self.program == "library"


PLAIN = Variant("plain", "Plain MPI")
LAUNCHER = Variant("launcher", "Launcher", uses_launcher=True)
LIBRARY = Variant("library", "Library", "library", "use_awaitable")
DEFERRED = Variant("deferred", "Library, `deferred`", "library", "deferred")
CALLBACK = Variant("callback", "Library, callback", "library", "callback")
DIRECT = Variant("direct", "Library linked, direct MPI calls", "library", "direct")
PLAIN_TEST_LOOP = Variant("plain", "Plain MPI", mode="test_loop")
LAUNCHER_TEST_LOOP = Variant("launcher", "Launcher", mode="test_loop", uses_launcher=True)
SPINNING = Variant(
    "spinning",
    "Plain MPI, `mpi_yield_when_idle` off",
    environment={"OMPI_MCA_mpi_yield_when_idle": "0"},
    mpi_pattern="Open MPI",
)
YIELD_LOOP = Variant("yield_loop", "Test-and-yield loop", mode="yield_loop")
SLEEP_LOOPS = tuple(
    Variant(f"sleep_{time}", f"Test-and-sleep loop, {time:,} µs", mode=f"sleep_loop:{time}")
    for time in (1, 30, 200, 1000)
)
VENDOR_SLEEP_MODES = (
    Variant(
        "nanosleep",
        "`nanosleep` yield strategy",
        environment={
            "OMPI_MCA_mpi_yield_when_idle": "1",
            "OMPI_MCA_threads_pthreads_yield_strategy": "nanosleep",
        },
        mpi_pattern=r"Open MPI (?!4\.)",
    ),
    Variant(
        "throttle",
        "Progress throttle",
        environment={"MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1", "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"},
        mpi_pattern=r"MPICH (?!4\.)",
    ),
    Variant(
        "wait_mode",
        "Wait mode",
        environment={
            "I_MPI_WAIT_MODE": "1",
            "I_MPI_THREAD_YIELD": "3",
            "I_MPI_THREAD_SLEEP": "100",
        },
        mpi_pattern="Intel MPI",
    ),
)
MAIN_VARIANTS = (PLAIN, LAUNCHER, LIBRARY)
UNMODIFIED_VARIANTS = (PLAIN, LAUNCHER)

UNBOUND_RANKS = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "HYDRA_BINDING": "none",
    "I_MPI_PIN": "off",
}
RANKS_PER_OVERSUBSCRIBED_CORE = 4
OPERATION_COUNT = 10_000
MEBIBYTE = 1 << 20
SPARSE_WORKLOAD = "sparse:10000"
BLOCKED_THREAD_COUNTS = (1, 2, 4, 8)
RESOURCE_RANK_COUNTS = (4, 16)


@dataclass(frozen=True)
class Case:
    """Workloads that run one after another in one job, each for `seconds`."""

    name: str
    workloads: tuple[str, ...]
    seconds: float
    variants: tuple[Variant, ...] = MAIN_VARIANTS
    round_count: int = 3
    rank_count: int = 2
    # A transport of tests/support/launch-ranks, or "hosts" for TCP between two simulated hosts.
    transport: str = "shm"
    environment: Mapping[str, str] = field(default_factory=dict)
    has_busy_processes: bool = False
    # Whether rank 1 runs the plain program in every variant.
    has_plain_peer: bool = False
    mpi_pattern: str = ""

    def get_variants(self, mpi_name: str) -> list[Variant]:
        """Return the variants that apply to an MPI, or none if the case does not apply."""
        return [
            variant
            for variant in self.variants
            if re.match(self.mpi_pattern, mpi_name) and re.match(variant.mpi_pattern, mpi_name)
        ]


LARGE_WORKLOADS = (f"ping_pong:{MEBIBYTE}", f"ping_pong:{16 * MEBIBYTE}")

# The durations and round counts keep a run for two MPIs under six minutes on two idle cores.
CASES = (
    Case(
        "ping_pong",
        ("ping_pong:8", "ping_pong:4096"),
        0.06,
        (*MAIN_VARIANTS, DEFERRED, CALLBACK, DIRECT),
        round_count=7,
    ),
    Case(
        "operations",
        (
            "stream:64",
            "barrier",
            "allreduce:8",
            "allreduce:65536",
            "alltoall:65536",
            "put_and_flush",
        ),
        0.05,
    ),
    Case("large_messages", LARGE_WORKLOADS, 0.08),
    Case("pipelined_messages", LARGE_WORKLOADS[1:], 0.08, transport="pipelined"),
    Case("sparse", (SPARSE_WORKLOAD,), 0.7, (*MAIN_VARIANTS, *SLEEP_LOOPS, *VENDOR_SLEEP_MODES)),
    Case("idle", ("idle",), 1.5),
    Case(
        "oversubscribed",
        ("halo_exchange",),
        0.3,
        (*MAIN_VARIANTS, SPINNING, YIELD_LOOP),
        rank_count=RANKS_PER_OVERSUBSCRIBED_CORE * len(CORES),
    ),
    Case("hosts", (SPARSE_WORKLOAD, "ping_pong:8"), 0.3, transport="hosts"),
    Case("compute_thread", ("compute_thread",), 0.3),
    Case("compute_thread_test", ("compute_thread",), 0.3, (PLAIN_TEST_LOOP, LAUNCHER_TEST_LOOP)),
    Case("busy_process", ("ping_pong:8",), 0.3, has_busy_processes=True),
    Case(
        "accumulate",
        ("locked_accumulate:32", "strided_accumulate:100", "strided_accumulate:20000"),
        0.08,
        UNMODIFIED_VARIANTS,
    ),
    Case(
        "partial_collectives",
        ("partial_gather:65536", "partial_gatherv:65536", "partial_scan:8"),
        0.12,
        rank_count=3,
    ),
    Case(
        "overlapping_communicators",
        ("overlapping_communicators",),
        0.25,
        UNMODIFIED_VARIANTS,
        rank_count=5,
    ),
    Case(
        "direct_calls",
        ("direct_send:8", f"direct_receive:{MEBIBYTE}", f"direct_strided_receive:{4 * MEBIBYTE}"),
        0.1,
        (PLAIN, LIBRARY),
    ),
    Case("plain_peer", (f"strided_ping_pong:{4 * MEBIBYTE}",), 0.1, has_plain_peer=True),
    Case("send_backlog", (f"send_backlog:{OPERATION_COUNT}",), 0.1),
    Case(
        "pending_requests",
        (f"pending_sends:{OPERATION_COUNT}", f"pending_receives:{OPERATION_COUNT}"),
        0.06,
    ),
    Case("pending_probes", (f"pending_probes:{OPERATION_COUNT}",), 0.06, (PLAIN, LIBRARY)),
    Case(
        "blocked_threads",
        tuple(f"blocked_threads:{count}" for count in BLOCKED_THREAD_COUNTS),
        0.25,
        UNMODIFIED_VARIANTS,
        environment=UNBOUND_RANKS,
    ),
    Case(
        "calls_beside_blocked_thread",
        ("local_calls", "exchange_beside_blocked_thread"),
        0.2,
        UNMODIFIED_VARIANTS,
        environment=UNBOUND_RANKS,
    ),
    Case(
        "threaded_operations",
        ("threaded_synchronous_send:4", "threaded_put_and_flush:4"),
        0.15,
        UNMODIFIED_VARIANTS,
        environment=UNBOUND_RANKS,
    ),
    Case(
        "progress_thread",
        ("passive_get",),
        0.3,
        UNMODIFIED_VARIANTS,
        environment={**UNBOUND_RANKS, "MPIR_CVAR_ASYNC_PROGRESS": "1"},
        mpi_pattern="MPICH",
    ),
    *(
        Case(
            f"resources_{count}",
            ("resource_usage",),
            0.1,
            UNMODIFIED_VARIANTS,
            round_count=1,
            rank_count=count,
        )
        for count in RESOURCE_RANK_COUNTS
    ),
)
