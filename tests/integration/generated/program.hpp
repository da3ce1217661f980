// Generates and runs the program of one seed.
#pragma once

#include <cstdint>

namespace generated {

struct program_options {
  int step_count = 40;
  /// Above 1, each seed uses 1 to this many threads, which needs MPI_THREAD_MULTIPLE.
  int thread_count = 1;
  bool uses_windows = true;
};

/// Sums over all ranks.
struct program_result {
  std::uint64_t digest = 0;
  std::uint64_t unannounced_count = 0;
};

/// Collective over MPI_COMM_WORLD. No message of the program is in flight when it returns.
program_result run_program(std::uint64_t seed, const program_options& options);

}  // namespace generated
