// Random MPI programs that complete on toy_mpi if every waiting rank keeps polling.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "mpi/wakeup/shared_operation.hpp"
#include "os/time.hpp"
#include "unit/simulation/toy_mpi.hpp"

namespace doze::simulation {

/// Unlike the standard distributions, this gives the same values with every standard library.
class random_source {
 public:
  explicit random_source(unsigned seed) : engine_(seed) {}

  /// Both limits are included.
  int draw_integer(int minimum, int maximum) {
    return minimum + static_cast<int>(engine_() % static_cast<unsigned>(maximum - minimum + 1));
  }
  bool draw_flag(int percentage) { return draw_integer(0, 99) < percentage; }

 private:
  std::mt19937 engine_;
};

enum class instruction_type : unsigned char {
  call,      ///< Starts an operation and waits for it.
  start,     ///< Only starts it.
  wait_all,  ///< Waits for all that the rank has started.
  compute,   ///< Stays outside MPI.
};

struct instruction {
  instruction_type type;
  detail::shared_operation operation{};  ///< Without its group.
  std::size_t communicator_index = 0;
  schedule rounds{};
  detail::duration compute_time{};
};

struct program {
  /// The world ranks of each communicator's members. Several may be equal.
  std::vector<std::vector<int>> communicators;
  /// By rank. The last one of each is a `call` that never completes, so that a rank which has
  /// finished does not end another's stall by accident.
  std::vector<std::vector<instruction>> instructions;
};

program generate_program(random_source& random, int rank_count, int step_count);

/// Returns one line for each rank.
std::string format_program(const program& job);

}  // namespace doze::simulation
