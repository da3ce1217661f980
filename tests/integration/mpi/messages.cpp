// Buffer types, envelopes, requests created by the application, and invalid arguments.
#include <array>
#include <climits>
#include <span>
#include <string>

#include "fixture.hpp"

namespace doze::test {
TEST_SUITE_BEGIN("2");

// A buffer that would dangle, or is not trivially copyable, does not compile.
static_assert(mpi::send_buffer<std::vector<int>> && mpi::send_buffer<const double&>);
static_assert(mpi::receive_buffer<std::span<int>> && mpi::receive_buffer<std::string&>);
static_assert(!mpi::receive_buffer<std::vector<int>> && !mpi::receive_buffer<int>);
static_assert(!mpi::receive_buffer<const std::vector<int>&>);
static_assert(!mpi::receive_buffer<std::span<const int>>);
static_assert(!mpi::receive_buffer<mpi::raw_buffer<const void>>);
static_assert(!mpi::send_buffer<std::vector<std::string>&> && !mpi::send_buffer<int*>);
static_assert(!mpi::send_buffer<std::initializer_list<int>>);
static_assert(!mpi::send_buffer<std::vector<bool>&> && !std::copyable<mpi::request>);

TEST_CASE_FIXTURE(mpi_fixture, "every buffer type is transferred intact") {
  run_coroutine([&]() -> task {
    enum class color : short { red = 3 };
    const std::array<double, 3> sent_array{1, 2, 3};
    const std::vector<int> sent_vector = make_sequence(100000);
    if (rank == 0) {
      co_await world.async_send(color::red, 1, tag{1}, use_awaitable);
      co_await world.async_send(sent_array, 1, tag{2}, use_awaitable);
      co_await world.async_send(std::string{"short"}, 1, tag{3}, use_awaitable);
      co_await world.async_send(make_sequence(100000), 1, tag{4}, use_awaitable);
      co_await world.async_send(mpi::buffer(sent_vector.data(), 7, MPI_INT), 1, tag{5},
                                use_awaitable);
      co_await world.async_send(std::span<int>{}, 1, tag{6}, use_awaitable);
      co_return;
    }
    color received_color{};
    std::array<double, 3> received_array{};
    std::string text(20, ' ');
    std::vector<int> receive_buffer(sent_vector.size());
    co_await world.async_receive(received_color, 0, tag{1}, use_awaitable);
    CHECK(received_color == color::red);
    co_await world.async_receive(std::span{received_array}, 0, tag{2}, use_awaitable);
    CHECK(received_array == sent_array);
    auto status = co_await world.async_receive(text, 0, mpi::any_tag, use_awaitable);
    CHECK(text.substr(0, status.count<char>()) == "short");
    CHECK((status.source() == 0 && status.tag() == tag{3}));
    CHECK_THROWS_AS(static_cast<void>(status.count<int>()), system_error);
    co_await world.async_receive(receive_buffer, 0, tag{4}, use_awaitable);
    CHECK(receive_buffer == sent_vector);
    status = co_await world.async_receive(mpi::buffer(receive_buffer.data(), 9, MPI_INT), 0, tag{5},
                                          use_awaitable);
    CHECK(status.count(MPI_INT) == 7);
    status = co_await world.async_receive(receive_buffer, 0, tag{6}, use_awaitable);
    CHECK(status.count<int>() == 0);
  });
}

// The receive is posted first: over UCX, MPICH 5.0 does not match it with an unexpected message.
TEST_CASE_FIXTURE(mpi_fixture, "a wildcard receive reports the source and the tag") {
  int value = 7 * rank;
  mpi::status status;
  if (rank == 0) {
    world.async_receive(value, mpi::any_source, mpi::any_tag,
                        [&](error_code error, const mpi::status& received) {
                          if (!error) status = received;
                        });
  }
  wait_at_barrier();
  if (rank == 1) world.async_send(value, 0, tag{3}, expect_success);
  run_until_done(io);
  if (rank == 0) CHECK((value == 7 && status.source() == 1 && status.tag() == tag{3}));
}

TEST_CASE_FIXTURE(mpi_fixture, "an owned buffer is destroyed exactly once") {
  struct counted_buffer : std::vector<int> {
    explicit counted_buffer(int& count) : vector(3), live_count(&count) { ++*live_count; }
    counted_buffer(counted_buffer&& other) noexcept : vector(other), live_count(other.live_count) {
      ++*live_count;
    }
    ~counted_buffer() { --*live_count; }
    int* live_count;
  };
  int live_count = 0;
  run_coroutine([&]() -> task {
    co_await world.async_send(counted_buffer{live_count}, mpi::proc_null, tag{0}, use_awaitable);
    co_await world.async_send(counted_buffer{live_count}, mpi::proc_null, tag{0}, asio::deferred);
  });
  CHECK(live_count == 0);
}

TEST_CASE_FIXTURE(mpi_fixture, "a receive from proc_null leaves its buffer unchanged") {
  run_coroutine([&]() -> task {
    int value = 4;
    const auto status = co_await world.async_receive(value, mpi::proc_null, tag{1}, use_awaitable);
    CHECK((value == 4 && status.source() == mpi::proc_null && status.tag() == mpi::any_tag));
    CHECK(status.count<int>() == 0);
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "10,000 operations are matched in initiation order") {
  set_policy(no_timer);
  std::vector<int> values = rank == 0 ? make_sequence(10000) : std::vector<int>(10000);
  std::size_t success_count = 0;
  const auto count_success = [&](error_code error, auto...) { success_count += error ? 0U : 1U; };
  if (rank == 1) std::this_thread::sleep_for(100ms);
  for (int& value : values) {
    rank == 0 ? world.async_send(value, 1, tag{1}, count_success)
              : world.async_receive(value, 0, tag{1}, count_success);
  }
  // MPI may still buffer completed sends, so the sender waits for an acknowledgement.
  if (rank == 0) world.async_receive(std::span<int>{}, 1, tag{2}, expect_success);
  run_until_done(io);
  if (rank == 1) world.async_send(std::span<int>{}, 0, tag{2}, expect_success);
  run_until_done(io);
  CHECK(success_count == values.size());
  CHECK(values == make_sequence(10000));
}

TEST_CASE_FIXTURE(mpi_fixture, "a synchronous send waits for its receive") {
  set_policy(no_timer);
  bool is_sent = false;
  int value = 0;
  run_coroutine([&]() -> task {
    if (rank == 0) {
      world.async_send_synchronous(1, 1, tag{1}, [&](error_code error) { is_sent = !error; });
      co_await async_sleep(20ms);
      CHECK(!is_sent);
      co_await world.async_send(2, 1, tag{2}, use_awaitable);
    } else {
      co_await world.async_receive(value, 0, tag{2}, use_awaitable);
      co_await world.async_receive(value, 0, tag{1}, use_awaitable);
    }
  });
  CHECK((rank == 0 ? is_sent : value == 1));
}

TEST_CASE_FIXTURE(mpi_fixture, "a communicator with reversed ranks notifies the correct process") {
  set_policy(no_timer);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(native_comm, 0, -rank, &comm);
  const mpi::communicator reversed{io.get_executor(), comm};
  CHECK(reversed.rank() == peer);
  run_coroutine([&]() -> task {
    int value = 0;
    if (rank == 0) co_await async_sleep(20ms);
    if (rank == 0) co_await reversed.async_send(7, 0, tag{0}, use_awaitable);
    if (rank == 1) co_await reversed.async_receive(value, mpi::any_source, tag{0}, use_awaitable);
    CHECK(value == 7 * rank);
  });
  MPI_Comm_free(&comm);
}

TEST_CASE_FIXTURE(mpi_fixture, "async_wait accepts null, persistent and annotated requests") {
  run_coroutine([&]() -> task {
    const auto executor = io.get_executor();
    int value = rank;
    int received = -1;
    const auto null_status =
        co_await mpi::async_wait(executor, mpi::request{MPI_REQUEST_NULL}, use_awaitable);
    CHECK(null_status.source() == mpi::any_source);
    MPI_Request receive = MPI_REQUEST_NULL;
    MPI_Recv_init(&received, 1, MPI_INT, peer, 3, native_comm, &receive);
    MPI_Start(&receive);
    const auto [error, ignored] =
        co_await mpi::async_wait(executor, mpi::request::receive(receive, native_comm, peer),
                                 doze::cancel_after(1ms, use_tuple));
    CHECK(error == asio::error::operation_aborted);
    wait_at_barrier();
    for (; value < 6; value += 2) {
      MPI_Request send = MPI_REQUEST_NULL;
      MPI_Start(&receive);
      MPI_Isend(&value, 1, MPI_INT, peer, 3, native_comm, &send);
      co_await mpi::async_wait(executor, mpi::request::send(send, native_comm, peer),
                               use_awaitable);
      const auto status = co_await mpi::async_wait(executor, mpi::request{receive}, use_awaitable);
      CHECK((status.source() == peer && received == value - rank + peer));
    }
    MPI_Request_free(&receive);
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "an invalid argument fails only its own operation") {
  int value = 0;
  world.async_receive(value, peer, tag{1}, expect_success);
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 1, 2, MPI_CHAR, &uncommitted);
  int failure_count = 0;
  const auto expect_error = [&](mpi::error expected) {
    return [&failure_count, expected](error_code error, auto...) {
      CHECK_MESSAGE(error == expected, error.message());
      ++failure_count;
    };
  };
  using enum mpi::error;
  world.async_send(value, 2, tag{0}, expect_error(invalid_rank));
  world.async_send(value, mpi::any_source, tag{0}, expect_error(invalid_rank));
  world.async_receive(value, -77, tag{0}, expect_error(invalid_rank));
  world.async_send(value, peer, mpi::any_tag, expect_error(invalid_tag));
  world.async_receive(value, peer, tag{-5}, expect_error(invalid_tag));
  world.async_send(mpi::buffer(&value, -1, MPI_INT), peer, tag{0}, expect_error(invalid_count));
  world.async_send(mpi::buffer(&value, -(1LL << 32), MPI_INT), peer, tag{0},
                   expect_error(invalid_count));
  world.async_send(mpi::buffer(&value, 1, MPI_DATATYPE_NULL), peer, tag{0},
                   expect_error(invalid_datatype));
  world.async_send(mpi::buffer(&value, 1, uncommitted), peer, tag{0},
                   expect_error(invalid_datatype));
  world.async_send(mpi::buffer(static_cast<void*>(nullptr), 1, MPI_INT), peer, tag{0},
                   expect_error(invalid_buffer));
  CHECK(failure_count == 0);
  world.async_send(9, peer, tag{1}, expect_success);
  run_until_done(io);
  CHECK((failure_count == 10 && value == 9));
  MPI_Type_free(&uncommitted);

  CHECK_THROWS_AS(mpi::communicator(io.get_executor(), MPI_COMM_NULL), system_error);
  asio::thread_pool pool{0};
  CHECK_THROWS_AS(mpi::communicator(pool.get_executor(), native_comm), std::invalid_argument);
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "the application's error handler receives only the application's errors") {
  static int error_count = 0;
  struct application_handler {
    static void count_error(MPI_Comm* /*comm*/, int* /*code*/, ...) { ++error_count; }
  };
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_create_errhandler(application_handler::count_error, &handler);
  MPI_Comm_set_errhandler(native_comm, handler);
  MPI_Errhandler_free(&handler);
  const mpi::communicator rewrapped{io.get_executor(), native_comm};
  const auto null_buffer = mpi::buffer(static_cast<void*>(nullptr), 1, MPI_INT);
  rewrapped.async_send(null_buffer, peer, tag{0}, [](error_code error) { CHECK(error.failed()); });
  run_until_done(io);
  CHECK(error_count == 0);
  [[maybe_unused]] const int code = MPI_Send(&rank, 1, MPI_INT, 99, 0, native_comm);
#if !defined(MPICH_NUMVERSION) || MPICH_NUMVERSION < 40100000  // Later versions return success.
  CHECK(code != MPI_SUCCESS);
#endif
  CHECK(error_count == 1);
}

TEST_CASE_FIXTURE(mpi_fixture, "an allocator that throws leaves no operation pending") {
  allocation_log log{.should_throw = true};
  int value = 0;
  auto handler = asio::bind_allocator(counting_allocator<char>{log}, expect_success);
  CHECK_THROWS_AS(world.async_receive(value, peer, tag{0}, handler), std::bad_alloc);
  CHECK(pending_operations(io.get_executor()).empty());
}

}  // namespace doze::test
