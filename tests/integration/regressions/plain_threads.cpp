// Programs that call MPI from several threads and know nothing of doze. They run under the
// launcher.
#include <unistd.h>

#include <functional>
#include <latch>
#include <thread>

#include "job.hpp"

namespace regressions {
namespace {

constexpr int thread_count = 4;

/// Runs run_thread(index) in each of `count` threads, and joins them in its destructor.
class thread_group {
 public:
  thread_group(int count, const std::function<void(int)>& run_thread)
      : thread_ids_(static_cast<std::size_t>(count)), start_latch_(count) {
    for (int index = 0; index < count; ++index) {
      threads_.emplace_back([this, index, run_thread] {
        thread_ids_[static_cast<std::size_t>(index)] = gettid();
        start_latch_.count_down();
        run_thread(index);
      });
    }
    start_latch_.wait();
  }

  void wait_until_all_sleep() const { wait_until_asleep(thread_ids_); }

 private:
  std::vector<pid_t> thread_ids_;
  std::latch start_latch_;
  std::vector<std::jthread> threads_;
};

// These run with a test_interval of minutes. A thread that slept while it held MPICH's lock would
// hold up each call of the main thread for longer than the last.
TEST_SUITE("held_lock") {
  TEST_CASE("a thread in MPI_Recv does not hold up local calls") {
    const local_job job;
    const int command = 42;
    if (job.rank == 0) {
      job.wait_for_checkpoint(1, 1);
      MPI_Send(&command, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
      return;
    }
    const thread_group listener{1, [&](int) {
                                  int value = 0;
                                  MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD,
                                           MPI_STATUS_IGNORE);
                                  CHECK(value == command);
                                }};
    listener.wait_until_all_sleep();
    for (int i = 0; i < 100; ++i) {
      std::this_thread::sleep_for(1ms);
      MPI_Group group = MPI_GROUP_NULL;
      CHECK(MPI_Comm_group(MPI_COMM_WORLD, &group) == MPI_SUCCESS);
      MPI_Group_free(&group);
    }
    job.pass_checkpoint(1);
  }

  TEST_CASE("a thread in MPI_Bcast does not hold up datatypes and messages") {
    const int rank = get_world_rank();
    MPI_Comm command_comm = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &command_comm);
    int command = rank == 0 ? 42 : 0;
    const auto broadcast_command = [&](int) { MPI_Bcast(&command, 1, MPI_INT, 0, command_comm); };
    {
      const thread_group listener{rank == 1 ? 1 : 0, broadcast_command};
      for (int round = 0; round < 100; ++round) {
        std::this_thread::sleep_for(1ms);
        MPI_Datatype type = make_strided_type(1, 1);
        int value = 2 * round + rank;
        MPI_Sendrecv_replace(&value, 1, type, 1 - rank, 0, 1 - rank, 0, MPI_COMM_WORLD,
                             MPI_STATUS_IGNORE);
        MPI_Type_free(&type);
        CHECK(value == 2 * round + 1 - rank);
      }
      if (rank == 0) broadcast_command(0);
    }
    CHECK(command == 42);
    MPI_Comm_free(&command_comm);
  }
}

TEST_SUITE("blocked_threads") {
  TEST_CASE("threads in MPI_Probe all sleep, and each wakes for its own message") {
    const local_job job;
    if (job.rank == 0) {
      for (int request = 0; request < 2 * thread_count; ++request) {
        job.wait_for_checkpoint(1, request + 1);
        int reply = -1;
        MPI_Sendrecv(&request, 1, MPI_INT, 1, request % thread_count, &reply, 1, MPI_INT, 1,
                     request % thread_count, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(reply == request + 100);
        job.pass_checkpoint(request + 1);
      }
      return;
    }
    std::latch exit_latch{1};
    const thread_group servers{thread_count, [&](int tag) {
                                 for (int i = 0; i < 2; ++i) {
                                   int value = -1;
                                   MPI_Probe(0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
                                   MPI_Recv(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD,
                                            MPI_STATUS_IGNORE);
                                   value += 100;
                                   MPI_Send(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
                                 }
                                 exit_latch.wait();
                               }};
    for (int checkpoint = 1; checkpoint <= 2 * thread_count; ++checkpoint) {
      servers.wait_until_all_sleep();
      job.pass_checkpoint(checkpoint);
      job.wait_for_checkpoint(0, checkpoint);
    }
    exit_latch.count_down();
  }

  TEST_CASE("threads in MPI_Ssend and MPI_Recv sleep without timer polling") {
    const local_job job;
    for (const int early_rank : {0, 1}) {
      if (job.rank != early_rank) job.wait_for_checkpoint(early_rank, 1);
      const thread_group threads{thread_count, [&](int tag) {
                                   for (int index = 0; index < 50; ++index) {
                                     int value = job.rank == 0 ? index : -1;
                                     if (job.rank == 0) {
                                       MPI_Ssend(&value, 1, MPI_INT, 1, tag, MPI_COMM_WORLD);
                                     } else {
                                       MPI_Recv(&value, 1, MPI_INT, 0, tag, MPI_COMM_WORLD,
                                                MPI_STATUS_IGNORE);
                                     }
                                     CHECK(value == index);
                                   }
                                 }};
      if (job.rank != early_rank) continue;
      threads.wait_until_all_sleep();
      job.pass_checkpoint(1);
    }
  }
}

// Several threads wait in flushes at once, and a lost wake-up of any of them is a deadlock.
TEST_CASE("threads put and flush concurrently" * doctest::test_suite("thread_flush")) {
  constexpr int put_count = 5000;
  const int rank = get_world_rank();
  std::vector<int> memory(2 * thread_count);
  MPI_Win window = MPI_WIN_NULL;
  int* base = nullptr;
  MPI_Win_allocate(static_cast<MPI_Aint>(memory.size() * sizeof(int)), sizeof(int), MPI_INFO_NULL,
                   MPI_COMM_WORLD, static_cast<void*>(&base), &window);
  MPI_Win_lock_all(0, window);
  {
    const thread_group threads{thread_count, [&](int index) {
                                 for (int value = 1; value <= put_count; ++value) {
                                   MPI_Put(&value, 1, MPI_INT, 0, rank * thread_count + index, 1,
                                           MPI_INT, window);
                                   MPI_Win_flush(0, window);
                                 }
                               }};
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Get(memory.data(), 2 * thread_count, MPI_INT, 0, 0, 2 * thread_count, MPI_INT, window);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  CHECK(memory == std::vector<int>(memory.size(), put_count));
}

}  // namespace
}  // namespace regressions
