// The command line of both benchmark programs: PROGRAM MODE SECONDS WORKLOAD[:PARAMETER]...
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "workloads.hpp"

namespace bench {

struct workload_selection {
  std::string argument;
  workload definition;
  int parameter;
};

struct command_line {
  /// Selects the backend.
  std::string mode;
  /// The measuring time of each workload, in seconds.
  double duration = 0;
  std::vector<workload_selection> workloads;
  /// The highest MPI thread level that any of the workloads requires.
  int thread_level = MPI_THREAD_SINGLE;
};

/// Splits "name:N" into the name and N, which defaults to 0. Throws std::invalid_argument unless N
/// is a positive integer.
std::pair<std::string_view, int> split_parameter(std::string_view argument);

/// Makes no MPI call. Throws std::invalid_argument for a missing or invalid argument.
command_line parse_command_line(std::span<char*> arguments);

/// Runs the workloads in order. Throws std::runtime_error if the job
/// does not have the rank count or the thread level that a workload requires.
void run_workloads(const command_line& command, backend& backend);

}  // namespace bench
