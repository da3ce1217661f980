"""Runs check_includes.py on small source trees."""

import tempfile
import unittest
from pathlib import Path

from check_includes import find_errors


def check_tree(includes: dict[str, list[str]]) -> list[str]:
    """Creates each file of `includes` with its include directives, and returns the errors."""
    with tempfile.TemporaryDirectory() as root:
        for name, included_names in includes.items():
            path = Path(root, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f'#include "{included}"\n' for included in included_names))
        return find_errors(Path(root))


class CheckIncludesTest(unittest.TestCase):
    def assert_one_error(self, includes: dict[str, list[str]], expected: str) -> None:
        errors = check_tree(includes)
        self.assertEqual(len(errors), 1, errors)
        self.assertIn(expected, errors[0])

    def test_accepts_includes_of_lower_layers(self) -> None:
        errors = check_tree({
            "include/doze/a.hpp": ["doze/detail/b.hpp", "vector"],
            "include/doze/detail/b.hpp": [],
            "include/doze/detail/c.hpp": ["doze/a.hpp"],
            "include/doze/mpi.hpp": ["doze/mpi/d.hpp"],
            "include/doze/mpi/d.hpp": ["doze/a.hpp"],
            "lib/os/e.hpp": ["doze/a.hpp"],
            "lib/rdma/cm/f.cpp": ["os/e.hpp"],
        })
        self.assertEqual(errors, [])

    def test_rejects_include_of_higher_layer(self) -> None:
        self.assert_one_error(
            {"lib/os/a.cpp": ["../ipc/b.hpp"], "lib/ipc/b.hpp": []}, "lib/os may not use lib/ipc")

    def test_rejects_ipc_in_rdma(self) -> None:
        self.assert_one_error(
            {"lib/rdma/a.cpp": ["ipc/b.hpp"], "lib/ipc/b.hpp": []}, "lib/rdma may not use lib/ipc")

    def test_rejects_private_header_in_public_header(self) -> None:
        self.assert_one_error(
            {"include/doze/mpi/a.hpp": ["os/b.hpp"], "lib/os/b.hpp": []}, "may not use lib/os")

    def test_rejects_file_cycle(self) -> None:
        self.assert_one_error(
            {"lib/os/a.hpp": ["b.hpp"], "lib/os/b.hpp": ["c.hpp"], "lib/os/c.hpp": ["os/a.hpp"]},
            "cycle between files")

    def test_rejects_directory_cycle_within_layer(self) -> None:
        self.assert_one_error({
            "lib/rdma/cm/a.hpp": [],
            "lib/rdma/cm/a.cpp": ["rdma/queue/b.hpp"],
            "lib/rdma/queue/b.hpp": ["rdma/cm/a.hpp"],
        }, "cycle between directories")

    def test_rejects_unknown_directory(self) -> None:
        self.assert_one_error({"lib/other/a.cpp": []}, "is in no layer")

    def test_rejects_empty_tree(self) -> None:
        self.assert_one_error({}, "found no source file")


if __name__ == "__main__":
    unittest.main()
