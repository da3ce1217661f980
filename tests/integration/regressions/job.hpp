// Helpers that order the ranks of one host without calling MPI.
//
// Any MPI call of a peer can notify a sleeper, and so hide a lost wake-up. These helpers let a peer
// stay outside MPI until the sleeper has finished, so that a lost wake-up is a deadlock.
#pragma once

#include <doctest/doctest.h>
#include <mpi.h>
#include <sys/types.h>

#include <atomic>
#include <chrono>
#include <span>
#include <vector>

namespace regressions {

using namespace std::chrono_literals;

/// For a rank that cannot observe its peer: long enough for the peer to fall asleep. If the peer is
/// slower than this, the test checks less, but it does not fail.
inline constexpr auto late_rank_delay = 30ms;

int get_world_rank();
std::vector<int> make_sequence(int element_count, int first_value = 0);
/// A committed type of `block_count` blocks of ints, with a gap as long as a block after each.
MPI_Datatype make_strided_type(int block_count, int block_length);

/// Returns once all the threads have slept through an interval that is many times doze's default
/// test_interval. With a thread that spins or polls on that timer, it never returns.
void wait_until_asleep(std::span<const pid_t> thread_ids);

/// The constructor is collective over MPI_COMM_WORLD.
class local_job {
 public:
  local_job();
  local_job(const local_job&) = delete;
  local_job& operator=(const local_job&) = delete;
  ~local_job();

  /// Applies wait_until_asleep() to the main thread of `peer`.
  void wait_until_rank_sleeps(int peer) const;
  /// Publishes that this rank has passed `checkpoint`. Checkpoints increase from 1.
  void pass_checkpoint(int checkpoint) const;
  void wait_for_checkpoint(int peer, int checkpoint) const;

  const int rank = get_world_rank();

 private:
  std::vector<pid_t> process_ids_;
  std::span<std::atomic<int>> checkpoints_;
};

/// Runs `run_collective` on three ranks. Rank 1 can finish once rank 0 has entered, and rank 2
/// enters only after that. Of ranks 0 and 1, `late_rank` enters when the other is asleep.
template <class Collective>
void run_without_last_rank(int late_rank, Collective run_collective) {
  const local_job job;
  if (job.rank == late_rank) job.wait_until_rank_sleeps(1 - late_rank);
  if (job.rank == 2) job.wait_for_checkpoint(1, 1);
  run_collective();
  job.pass_checkpoint(1);
  job.wait_for_checkpoint(1, 1);
}

}  // namespace regressions
