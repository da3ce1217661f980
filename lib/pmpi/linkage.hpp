// The wrappers' use of the dynamic linker.
#pragma once

#include <string_view>

#include <doze/detail/config.hpp>

namespace doze::detail {

/// The one function of doze::pmpi, with which the program's own calls sleep. It is weak, so its
/// address is null in a program that has not loaded that library.
[[gnu::weak]] DOZE_API void enable_sleep_in_calls() noexcept;

/// Prints `reason`, and exits with the status that the doze command has for its own failures.
[[noreturn]] void exit_with_error(std::string_view reason) noexcept;

/// Returns the MPI library's definition of a PMPI_ function. Exits if there is none.
void* find_in_mpi(const char* pmpi_name) noexcept;
/// Returns the MPI_ function of a profiler that is loaded after doze, or null.
void* find_profiler(const char* pmpi_name) noexcept;

/// Whether the wrappers precede MPI for every object, as they do not in one that dlopen() loads.
bool are_wrappers_global() noexcept;

/// Exits if the program has loaded an MPI whose ABI is not the one that doze was built for.
void reject_other_mpi();

/// Undoes the doze command's changes to the environment, so that child processes run without doze.
void restore_environment();

}  // namespace doze::detail
