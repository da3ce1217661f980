"""Configures and compiles the benchmark programs, and describes the toolchain and the machine."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

BENCH_DIRECTORY = Path(__file__).resolve().parent
SOURCE_DIRECTORY = BENCH_DIRECTORY.parent.parent
OUTPUT_DIRECTORY = SOURCE_DIRECTORY / "build" / "bench"
CORES = sorted(os.sched_getaffinity(0))
BUILD_TIMEOUT_SECONDS = 1800

# The key is the suffix of Debian's mpicxx and mpirun, where Debian has a package.
MPI_NAMES = {"openmpi": "Open MPI", "mvapich": "MVAPICH", "mpich": "MPICH", "intel": "Intel MPI"}
DEFAULT_MPI_FAMILIES = ("openmpi", "mpich")


class BenchmarkError(Exception):
    """An error that the scripts print without a traceback."""


def parse_mpi_version(library_version: str) -> tuple[str, str]:
    """Return the family and a name such as "MPICH 4.0.2" for MPI_Get_library_version's text."""
    version = re.search(r"\d+(\.\d+)+", library_version)
    for family, name in MPI_NAMES.items():
        if version and library_version.startswith(name.split()[0]):
            return family, f"{name} {version[0]}"
    raise BenchmarkError(f"unknown MPI library version {library_version!r}")


@dataclass(frozen=True)
class Build:
    """The benchmark programs for one MPI, with the properties that CMakeLists.txt wrote."""

    program_directory: Path
    properties: dict[str, str]

    @property
    def mpi_family(self) -> str:
        """A key of MPI_NAMES."""
        return parse_mpi_version(self.properties["mpi_version"])[0]

    @property
    def mpi_name(self) -> str:
        """The name and the version of the MPI."""
        return parse_mpi_version(self.properties["mpi_version"])[1]

    def require_optimization(self) -> None:
        """Raise BenchmarkError unless this is a Release build without sanitizers."""
        build_type, sanitizers = self.properties["build_type"], self.properties["sanitizers"]
        if build_type != "Release" or sanitizers:
            raise BenchmarkError(
                f"{self.program_directory} has build type {build_type!r} and sanitizers "
                f"{sanitizers!r}, expected 'Release' and none"
            )


def run_cmake(*arguments: str | Path) -> None:
    """Run CMake, and show its output only if it fails."""
    command = ["cmake", *map(str, arguments)]
    process = subprocess.run(
        command, capture_output=True, text=True, timeout=BUILD_TIMEOUT_SECONDS, check=False
    )
    if process.returncode != 0:
        raise BenchmarkError(f"{' '.join(command)} failed:\n{process.stdout}{process.stderr}")


def configure_release(source_directory: Path, build_directory: Path, *options: str) -> None:
    """Configure a Release build."""
    common_options = ("-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release")
    run_cmake("-S", source_directory, "-B", build_directory, *common_options, *options)


def compile_programs(build_directory: Path, program_directory: Path) -> Build:
    """Compile the target `bench`. CMAKE_BUILD_PARALLEL_LEVEL limits the number of processes."""
    run_cmake("--build", build_directory, "--target", "bench")
    lines = (program_directory / "build.properties").read_text().splitlines()
    return Build(program_directory, dict(line.split("=", 1) for line in lines))


def prepare_build(build: str) -> Build:
    """Compile the programs for `build`: one of DEFAULT_MPI_FAMILIES, or a build directory."""
    directory = Path(build).resolve()
    if build in DEFAULT_MPI_FAMILIES:
        mpirun = shutil.which(f"mpirun.{build}")
        if mpirun is None:
            raise BenchmarkError(f"mpirun.{build} is not in PATH; `tests/run packages` installs it")
        directory = OUTPUT_DIRECTORY / build
        configure_release(
            SOURCE_DIRECTORY,
            directory,
            "-DDOZE_RDMA=OFF",
            f"-DMPI_CXX_COMPILER=mpicxx.{build}",
            f"-DMPIEXEC_EXECUTABLE={mpirun}",
        )
    elif not (directory / "CMakeCache.txt").is_file():
        raise BenchmarkError(
            f"--build is {build!r}, expected {', '.join(DEFAULT_MPI_FAMILIES)} or a build directory"
        )
    return compile_programs(directory, directory / "tests" / "bench")


def prepare_builds(builds: Sequence[str]) -> list[Build]:
    """Call prepare_build concurrently, because link-time optimization leaves cores idle."""
    print(f"Building for {', '.join(builds)}", flush=True)
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", len(CORES)))) as pool:
        return list(pool.map(prepare_build, builds))


def prepare_reference_build(build: Build, prefix_pattern: str) -> Build:
    """Compile the programs against another doze installation, with the toolchain of `build`."""
    prefix = Path(prefix_pattern.replace("{mpi}", build.mpi_family)).resolve()
    package_file = next(prefix.glob("lib*/**/doze-config.cmake"), None)
    if package_file is None:
        raise BenchmarkError(f"--reference is {prefix}, which has no doze-config.cmake under lib")
    directory = OUTPUT_DIRECTORY / f"reference-{build.mpi_family}"
    configure_release(
        BENCH_DIRECTORY,
        directory,
        f"-Ddoze_DIR={package_file.parent}",
        f"-DCMAKE_CXX_COMPILER={build.properties['compiler_path']}",
        f"-DMPI_CXX_COMPILER={build.properties['mpi_compiler']}",
        f"-DMPIEXEC_EXECUTABLE={build.properties['mpirun']}",
    )
    return compile_programs(directory, directory)


def describe_machine() -> dict[str, str]:
    """Return the properties of the machine, keyed by their labels in the page."""
    cpu_information = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)$", cpu_information, re.MULTILINE)
    return {
        "CPU": model[1] if model else platform.machine(),
        "Cores": str(len(CORES)),
        "Virtual machine": "yes" if " hypervisor" in cpu_information else "no",
        "Operating system": platform.freedesktop_os_release()["PRETTY_NAME"],
        "Kernel": f"Linux {platform.release()}",
    }


def describe_toolchain(build: Build) -> dict[str, str]:
    """Return the versions that `build` uses, keyed by their labels in the page."""
    compiler_name = build.properties["compiler_id"].replace("GNU", "GCC")
    return {
        "MPI": build.mpi_name,
        "Compiler": f"{compiler_name} {build.properties['compiler_version']}",
        "Boost": build.properties["boost_version"],
        "doze": build.properties["doze_version"],
    }
