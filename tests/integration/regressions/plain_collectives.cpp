// Collectives in programs that know nothing of doze. They run under the launcher.
#include <array>
#include <thread>

#include "job.hpp"

namespace regressions {
namespace {

constexpr int rendezvous_element_count = 16384;

TEST_SUITE("partial_collective") {
  TEST_CASE("a leaf finishes MPI_Gather before the last rank enters") {
    const int rank = get_world_rank();
    const auto block = make_sequence(rendezvous_element_count, rank * rendezvous_element_count);
    std::vector<int> result(3 * block.size());
    run_without_last_rank(1, [&] {
      MPI_Gather(block.data(), rendezvous_element_count, MPI_INT, result.data(),
                 rendezvous_element_count, MPI_INT, 0, MPI_COMM_WORLD);
    });
    if (rank == 0) CHECK(result == make_sequence(3 * rendezvous_element_count));
  }

  TEST_CASE("a leaf finishes MPI_Gatherv before the last rank enters") {
    const int rank = get_world_rank();
    const auto block = make_sequence(rank == 1 ? rendezvous_element_count : 0);
    const std::array counts{0, rendezvous_element_count, 0};
    const std::array displacements{0, 0, rendezvous_element_count};
    std::vector<int> result(rendezvous_element_count);
    run_without_last_rank(1, [&] {
      MPI_Gatherv(block.data(), static_cast<int>(block.size()), MPI_INT, result.data(),
                  counts.data(), displacements.data(), MPI_INT, 0, MPI_COMM_WORLD);
    });
    if (rank == 0) CHECK(result == make_sequence(rendezvous_element_count));
  }

  TEST_CASE("a rank finishes MPI_Scan before a higher rank enters") {
    const int operand = 1 << get_world_rank();
    int result = 0;
    run_without_last_rank(0, [&] {
#ifdef OPEN_MPI
      MPI_Scan(&operand, &result, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#else  // MPICH's MPI_Scan itself waits for every rank of the host.
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Iscan(&operand, &result, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
#endif
    });
    CHECK(result == 2 * operand - 1);
  }
}

// If two groups shared an arrival counter, a collective of one would falsify the count of the
// other, whose members would then poll on a timer, or miss the last arrival.
TEST_CASE("each group of three ranks counts its own arrivals" *
          doctest::test_suite("overlapping_groups")) {
  const local_job job;
  constexpr int late_rank = 4;
  std::vector<std::pair<std::array<int, 2>, MPI_Comm>> groups;
  for (int first = 0; first < late_rank; ++first) {
    for (int second = first + 1; second < late_rank; ++second) {
      const bool is_member = job.rank == first || job.rank == second || job.rank == late_rank;
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Comm_split(MPI_COMM_WORLD, is_member ? 0 : MPI_UNDEFINED, 0, &comm);
      if (is_member) groups.emplace_back(std::array{first, second}, comm);
    }
  }
  for (int round = 0; round < 2; ++round) {
    for (const auto& [early_ranks, comm] : groups) {
      if (job.rank == late_rank) {
        for (const int peer : early_ranks) job.wait_until_rank_sleeps(peer);
      }
      int sum = job.rank;
      MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
      CHECK(sum == early_ranks[0] + early_ranks[1] + late_rank);
    }
  }
  for (auto& [early_ranks, comm] : groups) MPI_Comm_free(&comm);
}

// UCC's traffic bypasses the UCX worker of Open MPI, and the doorbell is off.
TEST_CASE("a collective that UCC carries wakes its members" * doctest::test_suite("ucc")) {
  const int rank = get_world_rank();
  for (int round = 0; round < 4; ++round) {
    if (round % 2 == rank) std::this_thread::sleep_for(late_rank_delay);
    int sum = round + rank;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == 2 * round + 1);
  }
}

}  // namespace
}  // namespace regressions
