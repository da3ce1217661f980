// Programs that use doze's asynchronous operations, alone or beside raw MPI calls.
#include <thread>

#include <boost/asio/io_context.hpp>
#include <doze/mpi.hpp>

#include "job.hpp"
#include "poll_profiler.hpp"

namespace regressions {
namespace {

namespace mpi = doze::mpi;

/// The one handler type of this file. It counts a successful completion.
struct counting_handler {
  void operator()(boost::system::error_code error, const auto&... /*results*/) const {
    REQUIRE_MESSAGE(!error, error.message());
    ++*completion_count;
  }

  int* completion_count;
};

struct library_fixture {
  library_fixture() = default;
  library_fixture(const library_fixture&) = delete;
  library_fixture& operator=(const library_fixture&) = delete;
  ~library_fixture() { CHECK(doze::get_counters(io.get_executor()).unannounced == 0); }

  /// Returns the handler of an operation that wait_for_operations() waits for.
  counting_handler make_handler() {
    ++initiated_count;
    return {&completion_count};
  }

  void wait_for_operations() {
    while (completion_count < initiated_count) run_one_handler();
  }

  void run_one_handler() {
    if (io.stopped()) io.restart();
    REQUIRE(io.run_one() == 1);
  }

  /// Ranks 0 and 1 send in turn.
  void run_ping_pong(int message_count) {
    for (int index = 0; index < message_count; ++index) {
      int value = index % 2 == rank ? index : -1;
      if (value == index) {
        world.async_send(value, 1 - rank, mpi::tag{0}, make_handler());
      } else {
        world.async_receive(value, 1 - rank, mpi::tag{0}, make_handler());
      }
      wait_for_operations();
      REQUIRE(value == index);
    }
  }

  mpi::environment environment;
  boost::asio::io_context io;
  mpi::communicator world{io.get_executor(), MPI_COMM_WORLD};
  int rank = world.rank();
  int initiated_count = 0;
  int completion_count = 0;
};

TEST_CASE_FIXTURE(library_fixture, "no yield gives a compute thread a time slice" *
                                       doctest::test_suite("compute_thread")) {
  const std::jthread compute_thread{[](const std::stop_token& stop) {
    while (!stop.stop_requested()) continue;
  }};
  MPI_Barrier(MPI_COMM_WORLD);  // Both ranks have joined the doorbell after this.
  run_ping_pong(2000);
  CHECK(doze::get_counters(io.get_executor()).yields <= 20);
}

TEST_SUITE("partial_collective") {
  constexpr int rendezvous_element_count = 16384;

  TEST_CASE_FIXTURE(library_fixture, "a leaf finishes async_gather before the last rank enters") {
    const auto block = make_sequence(rendezvous_element_count, rank * rendezvous_element_count);
    std::vector<int> result(3 * block.size());
    run_without_last_rank(1, [&] {
      world.async_gather(block, result, 0, make_handler());
      wait_for_operations();
    });
    if (rank == 0) CHECK(result == make_sequence(3 * rendezvous_element_count));
  }

  TEST_CASE_FIXTURE(library_fixture, "a leaf finishes async_gatherv before the last rank enters") {
    const auto block = make_sequence(rank == 1 ? rendezvous_element_count : 0);
    const mpi::layout blocks{{0, rendezvous_element_count, 0}};
    std::vector<int> result(rendezvous_element_count);
    run_without_last_rank(1, [&] {
      world.async_gatherv(block, result, blocks, 0, make_handler());
      wait_for_operations();
    });
    if (rank == 0) CHECK(result == make_sequence(rendezvous_element_count));
  }

  TEST_CASE_FIXTURE(library_fixture, "a rank finishes async_scan before a higher rank enters") {
    const int operand = 1 << rank;
    int result = 0;
    run_without_last_rank(0, [&] {
      world.async_scan(operand, result, MPI_SUM, make_handler());
      wait_for_operations();
    });
    CHECK(result == 2 * operand - 1);
  }
}

struct raw_peer_fixture : library_fixture {
  /// Alternates between doze's own traffic and a transfer whose side on rank 1 is a raw call.
  void run_transfers(int sender, int block_count, int block_length) {
    const local_job job;
    MPI_Datatype type = make_strided_type(block_count, block_length);
    for (int round = 1; round <= 3; ++round) {
      run_ping_pong(100);
      std::vector<int> values = make_sequence(2 * block_count * block_length, 10 * round + rank);
      const auto view = mpi::buffer(static_cast<void*>(values.data()), 1, type);
      if (rank == 1) {
        job.wait_until_rank_sleeps(0);
        if (sender == 1) MPI_Send(values.data(), 1, type, 0, 1, MPI_COMM_WORLD);
        if (sender == 0) MPI_Recv(values.data(), 1, type, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        job.wait_for_checkpoint(0, round);
      } else {
        if (sender == 0) world.async_send(view, 1, mpi::tag{1}, make_handler());
        if (sender == 1) world.async_receive(view, 1, mpi::tag{1}, make_handler());
        wait_for_operations();
        job.pass_checkpoint(round);
      }
      const int last_index = (2 * block_count - 1) * block_length - 1;
      CHECK(values.front() == 10 * round + sender);
      CHECK(values[static_cast<std::size_t>(last_index)] == 10 * round + sender + last_index);
    }
    MPI_Type_free(&type);
  }
};

TEST_SUITE("raw_peer") {
  TEST_CASE_FIXTURE(raw_peer_fixture, "MPI_Send wakes async_receive") { run_transfers(1, 1, 2); }

  TEST_CASE_FIXTURE(raw_peer_fixture, "MPI_Recv wakes a large async_send") {
    run_transfers(0, 1, 250'000);
  }

  TEST_CASE_FIXTURE(raw_peer_fixture, "MPI_Recv wakes a strided async_send for each fragment") {
    run_transfers(0, 500'000, 2);
  }
}

// The rank exchanges messages with itself, so it never waits, and the count of its polls does not
// depend on the speed of a peer.
struct backlog_fixture : library_fixture {
  static constexpr int backlog_count = 3000;

  void check_round_trip_work() {
    constexpr int round_count = 1000;
    for (const bool is_measured : {false, true}) {  // At first, the whole backlog is new.
      const std::int64_t initial_work_count = get_poll_work_count();
      for (int round = 0; round < round_count; ++round) {
        int value = -1;
        world.async_receive(value, rank, mpi::tag{0}, make_handler());
        world.async_send(round, rank, mpi::tag{0}, make_handler());
        wait_for_operations();
        REQUIRE(value == round);
      }
      const std::int64_t work_count = get_poll_work_count() - initial_work_count;
      CHECK(work_count > 0);
      if (is_measured) CHECK(work_count / round_count < backlog_count / 4);
    }
    CHECK(backlog_completion_count == 0);
  }

  void wait_for_backlog() {
    while (backlog_completion_count < backlog_count) run_one_handler();
  }

  int backlog_completion_count = 0;
  counting_handler backlog_handler{&backlog_completion_count};
};

TEST_SUITE("backlog") {
  TEST_CASE_FIXTURE(backlog_fixture, "a poll does not test every pending send") {
    const std::vector<int> values = make_sequence(backlog_count);
    for (const int& value : values) {
      world.async_send_synchronous(value, rank, mpi::tag{1}, backlog_handler);
    }
    check_round_trip_work();
    for (const int expected : values) {
      int value = -1;
      world.async_receive(value, rank, mpi::tag{1}, make_handler());
      wait_for_operations();
      REQUIRE(value == expected);
    }
    wait_for_backlog();
  }

  TEST_CASE_FIXTURE(backlog_fixture, "a poll does not probe for every async_receive_message") {
    for (int tag = 1; tag <= backlog_count; ++tag) {
      world.async_receive_message<int>(rank, mpi::tag{tag}, sizeof(int), backlog_handler);
    }
    check_round_trip_work();
    const std::vector<int> tags = make_sequence(backlog_count, 1);
    for (const int& tag : tags) world.async_send(tag, rank, mpi::tag{tag}, make_handler());
    wait_for_operations();
    wait_for_backlog();
  }
}

// This is rank 0. Rank 1 runs the test case of the same suite in plain_messages.cpp, without doze.
TEST_CASE_FIXTURE(library_fixture, "a local rank without doze is heard" *
                                       doctest::test_suite("unknown_local_count")) {
  for (int round = 0; round < 3; ++round) {
    int value = -1;
    world.async_receive(value, 1, mpi::tag{0}, make_handler());
    wait_for_operations();
    CHECK(value == round);
  }
}

}  // namespace
}  // namespace regressions
