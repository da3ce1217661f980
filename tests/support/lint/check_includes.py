"""Checks the direction of the includes in lib/ and include/, and that they form no cycle.

Usage: python3 check_includes.py REPOSITORY_ROOT
"""

import graphlib
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include itself and the layers before it.
LAYERS = (
    "include/doze",
    "lib/os",
    "lib/policy",
    "lib/ipc",
    "lib/scheduler",
    "include/doze/mpi",
    "lib/transport",
    "lib/mpi/wakeup",
    "lib/mpi/progress",
    "lib/mpi/ops",
    "lib/pmpi",
    "lib/diagnostics",
    "lib/launcher",
    "lib/python",
)

ALLOWED_LAYERS = {layer: {*LAYERS[: index + 1]} for index, layer in enumerate(LAYERS)} | {
    "include/doze/mpi": {"include/doze", "include/doze/mpi"},
    "include/doze/rdma": {"include/doze", "include/doze/rdma"},
    "lib/rdma": {
        "include/doze", "include/doze/rdma", "lib/os", "lib/policy", "lib/scheduler", "lib/rdma"
    },
}

SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".hpp", ".inc", ".ipp", ".def"}
INCLUDE_DIRECTIVE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)

# Maps a file or directory to those that it includes. Paths are relative to the repository root.
IncludeGraph = dict[Path, set[Path]]


def read_include_graph(root: Path) -> IncludeGraph:
    """Returns the includes among the source files in lib/ and include/."""
    sources = {
        path.relative_to(root)
        for directory in ("include", "lib")
        for path in (root / directory).rglob("*")
        if path.suffix in SOURCE_SUFFIXES
    }
    graph: IncludeGraph = {source: set() for source in sorted(sources)}
    for source, included_files in graph.items():
        for name in INCLUDE_DIRECTIVE.findall((root / source).read_text(encoding="utf-8")):
            for search_directory in (source.parent, Path("lib"), Path("include")):
                candidate = Path(os.path.normpath(search_directory / name))
                if candidate in sources:
                    included_files.add(candidate)
                    break
    return graph


def get_directory(source: Path) -> Path:
    """Returns the directory that `source` belongs to.

    A public detail/ directory is part of its parent, and an umbrella header such as doze/mpi.hpp
    is part of the directory that it collects.
    """
    if source.parts[0] != "include":
        return source.parent
    if source.with_suffix("").as_posix() in ALLOWED_LAYERS:
        return source.with_suffix("")
    return Path(*(part for part in source.parent.parts if part != "detail"))


def get_layer(source: Path) -> str | None:
    """Returns the innermost layer that contains `source`."""
    directory = get_directory(source)
    candidates = (path.as_posix() for path in (directory, *directory.parents))
    return next((name for name in candidates if name in ALLOWED_LAYERS), None)


def find_layer_errors(graph: IncludeGraph) -> Iterator[str]:
    for source, included_files in graph.items():
        layer = get_layer(source)
        if layer is None:
            yield f"{source}: its directory is in no layer; add it to LAYERS in check_includes.py"
            continue
        for included in sorted(included_files):
            included_layer = get_layer(included)
            if included_layer is not None and included_layer not in ALLOWED_LAYERS[layer]:
                yield f"{source}: includes {included}, but {layer} may not use {included_layer}"


def find_cycle_errors(graph: IncludeGraph, node_kind: str) -> Iterator[str]:
    """Reports cycles until none is left, removing one edge of each."""
    remaining = {node: sorted(targets) for node, targets in graph.items()}
    while True:
        try:
            graphlib.TopologicalSorter(remaining).prepare()
            return
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
            yield f"include cycle between {node_kind}: " + " -> ".join(map(str, cycle))
            remaining[cycle[0]].remove(cycle[1])


def get_directory_graph(file_graph: IncludeGraph) -> IncludeGraph:
    graph: IncludeGraph = {}
    for source, included_files in file_graph.items():
        directory = get_directory(source)
        graph.setdefault(directory, set()).update({*map(get_directory, included_files)})
        graph[directory].discard(directory)
    return graph


def find_errors(root: Path) -> list[str]:
    graph = read_include_graph(root)
    if not graph:
        return [f"{root}: found no source file in lib/ or include/"]
    return [
        *find_layer_errors(graph),
        *find_cycle_errors(graph, "files"),
        *find_cycle_errors(get_directory_graph(graph), "directories"),
    ]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit("\n".join(find_errors(Path(sys.argv[1]))) or None)
