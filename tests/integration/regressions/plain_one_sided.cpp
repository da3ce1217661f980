// One-sided access in programs that know nothing of doze. They run under the launcher.
#include <thread>

#include "job.hpp"

namespace regressions {
namespace {

MPI_Win create_window(std::vector<int>& memory) {
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(memory.data(), static_cast<MPI_Aint>(memory.size() * sizeof(int)), sizeof(int),
                 MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  return window;
}

// Open MPI makes a round trip to the target for each element or block.
TEST_SUITE("accumulate") {
  TEST_CASE("a target in MPI_Barrier serves each round trip of MPI_Accumulate") {
    const local_job job;
    for (const int element_count : {1, 32, 1024}) {
      std::vector<int> memory(static_cast<std::size_t>(element_count));
      const std::vector<int> operands = make_sequence(element_count, 1);
      MPI_Win window = create_window(memory);
      if (job.rank == 0) {
        std::this_thread::sleep_for(late_rank_delay);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Accumulate(operands.data(), element_count, MPI_INT, 1, 0, element_count, MPI_INT,
                       MPI_SUM, window);
        MPI_Win_unlock(1, window);
      }
      MPI_Barrier(MPI_COMM_WORLD);
      MPI_Win_free(&window);
      if (job.rank == 1) CHECK(memory == operands);
    }
  }

  TEST_CASE("a target in MPI_Win_fence serves each block of a strided MPI_Accumulate") {
    const local_job job;
    for (const int element_count : {100, 5000}) {
      std::vector<int> memory(2 * static_cast<std::size_t>(element_count));
      const std::vector<int> operands = make_sequence(element_count, 1);
      MPI_Datatype type = make_strided_type(element_count, 1);
      MPI_Win window = create_window(memory);
      MPI_Win_fence(0, window);
      if (job.rank == 0) {
        std::this_thread::sleep_for(late_rank_delay);
        MPI_Accumulate(operands.data(), element_count, MPI_INT, 1, 0, 1, type, MPI_SUM, window);
      }
      MPI_Win_fence(0, window);
      MPI_Win_free(&window);
      MPI_Type_free(&type);
      std::vector<int> expected(memory.size());
      for (std::size_t i = 0; i < operands.size(); ++i) expected[2 * i] = operands[i];
      if (job.rank == 1) CHECK(memory == expected);
    }
  }
}

// Only the thread of MPIR_CVAR_ASYNC_PROGRESS serves the target. check-report bounds the yields,
// because that thread never stops polling, and each yield would give it a whole time slice.
TEST_CASE("MPICH's progress thread serves a target that is outside MPI" *
          doctest::test_suite("progress_thread")) {
  const local_job job;
  constexpr int epoch_count = 60;
  std::vector<int> memory = make_sequence(epoch_count, 1000 * job.rank);
  MPI_Win window = create_window(memory);
  for (int epoch = 0; job.rank == 0 && epoch < epoch_count; ++epoch) {
    std::this_thread::sleep_for(2ms);
    int value = -1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Get(&value, 1, MPI_INT, 1, epoch, 1, MPI_INT, window);
    MPI_Win_unlock(1, window);
    CHECK(value == 1000 + epoch);
  }
  job.pass_checkpoint(1);
  job.wait_for_checkpoint(0, 1);
  MPI_Win_free(&window);
}

}  // namespace
}  // namespace regressions
