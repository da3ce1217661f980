// Point-to-point programs that know nothing of doze. They run under the launcher.
#include <thread>

#include "job.hpp"

namespace regressions {
namespace {

/// check-report bounds the yields: each would give the compute thread a whole time slice.
void run_ping_pong_beside_compute_thread(bool uses_test_loop) {
  const int rank = get_world_rank();
  const std::jthread compute_thread{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) continue;
  }};
  constexpr int message_count = 2000;
  for (int index = 0; index < message_count; ++index) {
    if (index % 2 == rank) {
      MPI_Send(&index, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
      continue;
    }
    int value = -1;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    for (int is_complete = 0; uses_test_loop && is_complete == 0;) {
      MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(value == index);
  }
}

TEST_CASE("MPI_Wait beside a compute thread" * doctest::test_suite("compute_thread")) {
  run_ping_pong_beside_compute_thread(false);
}

TEST_CASE("MPI_Test beside a compute thread" * doctest::test_suite("compute_thread")) {
  run_ping_pong_beside_compute_thread(true);
}

// The launcher's work for each poll makes no MPI call that a profiler could count. But if it is
// proportional to the pending sends, this takes minutes instead of a fraction of a second.
TEST_CASE("MPI_Waitall completes 80,000 synchronous sends" * doctest::test_suite("many_sends")) {
  constexpr int send_count = 80'000;
  const int rank = get_world_rank();
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Datatype type = make_strided_type(4, 4);
  std::vector<int> values = make_sequence(send_count + 32);
  std::vector<MPI_Request> requests(send_count, MPI_REQUEST_NULL);
  for (std::size_t index = 0; index < requests.size(); ++index) {
    if (rank == 0) MPI_Issend(&values[index], 1, type, 1, 0, comm, &requests[index]);
#ifdef OPEN_MPI  // In every poll, it retries every send that found the transport's queue full.
    if (index % 32 == 31) MPI_Barrier(MPI_COMM_WORLD);
#endif
  }
  if (rank == 0) MPI_Waitall(send_count, requests.data(), MPI_STATUSES_IGNORE);
  for (int index = 0; rank == 1 && index < send_count; ++index) {
    MPI_Recv(values.data(), 1, type, 0, 0, comm, MPI_STATUS_IGNORE);
    REQUIRE(values[0] == index);
  }
  MPI_Type_free(&type);
  MPI_Comm_free(&comm);
}

TEST_CASE("a last MPI_Send wakes a receiver that is falling asleep" *
          doctest::test_suite("last_send")) {
  const local_job job;
  for (int round = 1; round <= 3000; ++round) {
    if (job.rank == 0) {
      // The delays sweep over the receiver's path from its first poll to its sleep.
      const auto send_time = std::chrono::steady_clock::now() + round * 10ns;
      while (std::chrono::steady_clock::now() < send_time) continue;
      MPI_Send(&round, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
      job.wait_for_checkpoint(1, round);
    } else {
      int value = 0;
      MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      REQUIRE(value == round);
      job.pass_checkpoint(round);
    }
  }
}

TEST_CASE("a last MPI_Send is found behind unexpected messages" *
          doctest::test_suite("last_send")) {
  const local_job job;
  constexpr int message_count = 40;  // Few enough for every transport's queue.
  if (job.rank == 0) {
    job.wait_for_checkpoint(1, 1);
    for (int tag = 0; tag < message_count; ++tag)
      MPI_Send(&tag, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
    job.pass_checkpoint(1);
    job.wait_for_checkpoint(1, 2);
    return;
  }
  job.pass_checkpoint(1);
  job.wait_for_checkpoint(0, 1);
  for (int tag = message_count - 1; tag >= 0; --tag) {
    int value = -1;
    MPI_Recv(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(value == tag);
  }
  job.pass_checkpoint(2);
}

// Rank 1 runs without doze, and no variable tells rank 0 that they share a host. library.cpp has
// another rank 0 for this rank 1.
TEST_CASE("a local rank without doze is heard" * doctest::test_suite("unknown_local_count")) {
  for (int round = 0; round < 3; ++round) {
    if (get_world_rank() == 1) {
      std::this_thread::sleep_for(late_rank_delay);
      MPI_Ssend(&round, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    } else {
      int value = -1;
      MPI_Recv(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      CHECK(value == round);
    }
  }
}

}  // namespace
}  // namespace regressions
