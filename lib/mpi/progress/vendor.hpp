// The differences between MPI libraries.
#pragma once

#include <mpi.h>

#include <array>
#include <string>

namespace doze::detail {

#ifdef OPEN_MPI
inline constexpr bool is_open_mpi = true;
#else
inline constexpr bool is_open_mpi = false;
#endif

/// Describes the library that is loaded. A build for MPICH also runs on MVAPICH and Intel MPI.
inline std::string get_library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  PMPI_Get_library_version(version.data(), &length);
  return version.data();
}

/// Whether this MPICH sends local messages through UCX too, whose polls report every event. Version
/// 4.0 has no shared memory of its own on the device ch4:ucx, unless it is configured with one.
inline bool is_mpich_on_ucx_only(std::string version) {
  std::erase_if(version, [](char character) { return character == ' ' || character == '\t'; });
  return version.starts_with("MPICHVersion:4.0") && version.contains("Device:ch4:ucx\n") &&
         !version.contains("shmmods");
}

inline bool is_thread_multiple() noexcept {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

}  // namespace doze::detail
