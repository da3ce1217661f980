"""Tests the benchmark's scripts with synthetic results, so it needs no build and no MPI."""

import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

import imb
from builds import BenchmarkError, parse_mpi_version
from cases import CASES
from jobs import FAILED, SUCCEEDED, TIMED_OUT, JobOutcome, run_job
from page import ResultSet, render_page, write_page
from results import (
    CaseResult,
    VariantResult,
    format_measurement,
    load_results,
    parse_metrics,
    save_result,
)
from tables import TABLES

QUANTITIES = [quantity for table in TABLES.values() for quantity in table.quantities]

IMB_OUTPUT = """\
# Benchmarking Barrier
 #repetitions  t_min[usec]  t_max[usec]  t_avg[usec]
          100         1.00         3.00         2.00

# Benchmarking Unidir_put
#    MODE: AGGREGATE
       #bytes #repetitions      t[usec]   Mbytes/sec
            8          100         0.50        16.00
         4096 out-of-mem.; needed X= 1.0 GB
"""


def make_results() -> list[CaseResult]:
    """Return results for all cases, with a median of 2 for plain MPI and 3 for other variants."""
    results = []
    for mpi_name in ("Open MPI 4.1.4", "MPICH 4.0.2"):
        for case in CASES:
            keys = {
                f"{quantity.workload} {quantity.metric}"
                for quantity in QUANTITIES
                if quantity.case_name == case.name
            }
            result = CaseResult(case.name, {"Cores": "2"}, {"MPI": mpi_name})
            for variant in case.get_variants(mpi_name):
                samples = [1.0, 90.0, 3.0 if variant.name != "plain" else 2.0]
                result.variants[variant.name] = VariantResult(samples=dict.fromkeys(keys, samples))
            results.append(result)
    return results


class PageTest(unittest.TestCase):
    """Tests the path from stored results to the page."""

    def test_tables_show_exactly_the_measured_workloads(self) -> None:
        """No case is measured without being shown, and no cell names a missing workload."""
        self.assertEqual(
            {(quantity.case_name, quantity.workload) for quantity in QUANTITIES},
            {(case.name, workload) for case in CASES for workload in case.workloads},
        )

    def test_page_is_written_from_stored_results(self) -> None:
        """The page has the medians and their ratios, and the plot has a point for each variant."""
        with tempfile.TemporaryDirectory() as name:
            directory = Path(name)
            for result in make_results():
                save_result(result, directory)
            results = ResultSet(load_results(directory))
            write_page(results, directory)
            page = (directory / "performance.md").read_text()
            plot = ElementTree.parse(directory / "waiting-cost.svg")
        self.assertTrue(results.is_complete())
        self.assertIn("| Barrier | MPICH 4.0.2 | 2.00 | 3.00 | 3.00 | 1.50 | 1.50 |", page)
        self.assertEqual(page.count("\n| --- |"), len(TABLES) + 2)
        self.assertNotIn("| failed |", page)
        self.assertEqual(len(plot.findall("{*}circle")), 7)

    def test_timeout_replaces_the_values_of_earlier_rounds(self) -> None:
        """A variant that timed out has no median and no ratio."""
        results = make_results()
        result = next(result for result in results if result.case_name == "operations")
        result.variants["launcher"].record_job(JobOutcome(TIMED_OUT, "", 1), {})
        self.assertIn(
            "| Barrier | Open MPI 4.1.4 | 2.00 | timed out | 3.00 | n/a | 1.50 |",
            render_page(ResultSet(results)),
        )

    def test_missing_case_makes_results_incomplete(self) -> None:
        """A partial run must not replace the page."""
        self.assertFalse(ResultSet(make_results()[1:]).is_complete())

    def test_results_of_two_machines_are_rejected(self) -> None:
        """The page describes one machine."""
        results = make_results()
        results[3].machine = {"Cores": "64"}
        self.assertRaisesRegex(BenchmarkError, "run all cases again", ResultSet, results)

    def test_numbers_have_three_significant_digits(self) -> None:
        """Rounding up to the next power of ten adds no digit."""
        self.assertEqual(
            [format_measurement(value) for value in (0.0, 0.03456, 9.996, 123456.0)],
            ["0", "0.0346", "10.0", "123,000"],
        )


class JobTest(unittest.TestCase):
    """Tests running jobs and parsing their output."""

    def test_exit_status_is_recorded(self) -> None:
        """A job that fails does not raise."""
        self.assertEqual(run_job(["true"], {}, 60).status, SUCCEEDED)
        self.assertEqual(run_job(["false"], {}, 60).status, FAILED)

    def test_job_is_terminated_at_its_timeout(self) -> None:
        """A job that never ends is recorded as timed out."""
        self.assertEqual(run_job(["sleep", "infinity"], {}, 0.01).status, TIMED_OUT)

    def test_truncated_result_line_is_ignored(self) -> None:
        """A terminated job may have printed part of a number."""
        output = "warning\nresult ping_pong:8 mean_us 1.5e+03\nresult idle cpu_percent 1"
        self.assertEqual(parse_metrics(output), {"ping_pong:8 mean_us": 1500})

    def test_mpi_versions_are_recognized(self) -> None:
        """Each family has its own format."""
        self.assertEqual(parse_mpi_version("Open MPI v4.1.4"), ("openmpi", "Open MPI 4.1.4"))
        self.assertEqual(parse_mpi_version("MPICH Version:\t4.0.2"), ("mpich", "MPICH 4.0.2"))
        self.assertEqual(
            parse_mpi_version("Intel(R) MPI Library 2021.17 for Linux* OS"),
            ("intel", "Intel MPI 2021.17"),
        )

    def test_imb_tables_are_parsed(self) -> None:
        """Tables may lack a size column, have a mode, and contain messages in place of times."""
        self.assertEqual(
            imb.parse_times(IMB_OUTPUT),
            {"Barrier, t_max": 3.0, "Unidir_put (aggregate), 8 B, t": 0.5},
        )

    def test_imb_lists_only_ratios_above_the_limit(self) -> None:
        """A ratio of exactly RATIO_LIMIT is not a finding."""
        plain = VariantResult(samples={"Barrier": [2.0], "Bcast": [2.0]})
        launcher = VariantResult(samples={"Barrier": [3.0], "Bcast": [3.2]})
        self.assertEqual(
            imb.list_findings("MPI1", plain, launcher),
            ["IMB-MPI1 Bcast: 1.60 times plain (2.00 µs plain, 3.20 µs with the launcher)"],
        )
