// The tests in this directory form an unmodified MPI program, which does not link doze.
#pragma once

#include <doctest/doctest.h>
#include <mpi.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

#include "support/shared_counters.hpp"

namespace raw_mpi {

using namespace std::chrono_literals;
using int_vector = std::vector<int>;

/// An element count above the eager limit of every transport.
inline constexpr int large_count = 300000;

/// Returns `count` consecutive integers, starting at `first`.
inline int_vector make_sequence(int count, int first = 0) {
  int_vector values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline int get_world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

template <class... Args>
void print_on_root(const char* format, Args... args) {
  if (get_world_rank() != 0) return;
  std::printf(format, args...);
  static_cast<void>(std::fflush(stdout));
}

struct world_fixture {
  world_fixture() {
    MPI_Comm_size(world, &size);
    MPI_Barrier(world);
  }

  MPI_Comm world = MPI_COMM_WORLD;
  int rank = get_world_rank();
  int size = 0;
};

/// Runs `call` on every rank. The last rank starts only when each other rank has either gone to
/// sleep in the call or returned from it. The test fails if a rank does neither.
///
/// For the benchmark, DOZE_TEST_LATENESS adds a delay in seconds, and prints the CPU utilization.
void check_sleeps(const char* name, const std::function<void()>& call);

}  // namespace raw_mpi
