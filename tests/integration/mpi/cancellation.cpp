#include <boost/core/span.hpp>
#include <random>

#include "fixture.hpp"

namespace doze::test {
TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture, "no message is lost when timeouts race with its arrival") {
  constexpr int message_count = 2000;
  // Before each batch the sender waits for a cancellation, so some occur on a machine of any speed.
  constexpr int batch_size = 100;
  const shared_counters cancelled_batches;
  std::mt19937 random{static_cast<unsigned>(rank)};
  const auto draw_delay = [&] { return std::chrono::microseconds{random() % 201}; };
  run_coroutine([&]() -> task {
    for (int i = 0; rank == 0 && i < message_count; ++i) {
      co_await async_wait_until([&] { return cancelled_batches[1] > i / batch_size; });
      co_await async_sleep(draw_delay());
      co_await world.async_send(i, 1, tag{0}, use_awaitable);
    }
    if (rank == 0) co_return;
    std::vector<int> received;
    while (received.size() < message_count) {
      int value = -1;
      const auto [error, status] = co_await world.async_receive(
          value, 0, tag{0}, doze::cancel_after(draw_delay(), use_tuple));
      if (error) {
        CHECK((error == asio::error::operation_aborted && value == -1));
        cancelled_batches[1] = std::ssize(received) / batch_size + 1;
      } else {
        received.push_back(value);
      }
    }
    CHECK(received == make_sequence(message_count));
  });
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a send that owns its buffer is abandoned on timeout, and is still delivered") {
  constexpr std::size_t count = 1 << 18;
  run_coroutine([&]() -> task {
    if (rank == 0) {
      const auto [error] = co_await world.async_send_synchronous(
          make_sequence(count), 1, tag{0}, doze::cancel_after(100ms, use_tuple));
      CHECK(error == mpi::error::abandoned);
      const auto pending = pending_operations(io.get_executor());
      CHECK((pending.size() == 1 && pending[0].name == "abandoned send"));
      // The peer posts its receive only after this message, so the send had not completed.
      co_await world.async_send(0, 1, tag{1}, use_awaitable);
    } else {
      std::vector<int> receive_buffer(count);
      co_await world.async_receive(receive_buffer[0], 0, tag{1}, use_awaitable);
      co_await async_sleep(300ms);
      co_await world.async_receive(receive_buffer, 0, tag{0}, use_awaitable);
      CHECK(receive_buffer == make_sequence(count));
    }
  });
  CHECK(pending_operations(io.get_executor()).empty());
}

TEST_CASE_FIXTURE(
    mpi_fixture,
    "a send ignores cancellation if its buffer is borrowed or the type is not terminal") {
  std::vector<int> data = make_sequence(1 << 18);
  const auto partial = asio::cancellation_type::partial;
  if (rank == 0) {
    world.async_send(data, 1, tag{0}, doze::cancel_after(1ms, expect_success));
    world.async_send(make_sequence(1 << 18), 1, tag{0},
                     doze::cancel_after(1ms, partial, expect_success));
    world.async_send(boost::span<int>{data}, 1, tag{0}, doze::cancel_after(1ms, expect_success));
  } else {
    std::this_thread::sleep_for(30ms);
    for (int i = 0; i < 3; ++i) world.async_receive(data, 0, tag{0}, expect_success);
  }
  run_until_done(io);
  CHECK(get_stats().completions == 3);
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a receive is cancelled when the other operand of || completes first") {
  using namespace asio::experimental::awaitable_operators;
  run_coroutine([&]() -> task {
    int value = 0;
    const auto first_result =
        co_await (world.async_receive(value, peer, tag{0}, use_awaitable) || async_sleep(2ms));
    CHECK(first_result.index() == 1);
    CHECK(pending_operations(io.get_executor()).empty());
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "an io_context can be destroyed with receives and a send pending") {
  constexpr std::size_t count = 1 << 20;
  if (rank == 1) {
    wait_at_barrier();
    std::this_thread::sleep_for(50ms);
    std::vector<int> receive_buffer(count);
    world.async_receive(receive_buffer, 0, tag{0}, expect_success);
    run_until_done(io);
    CHECK(receive_buffer == make_sequence(count));
    return;
  }
  const auto frame_tracker = std::make_shared<int>();
  const auto transfer = [](mpi::communicator comm, std::shared_ptr<int> /*tracker*/,
                           bool send) -> task {
    std::vector<int> data = make_sequence(send ? count : 1);
    if (send) co_await comm.async_send(data, 1, tag{0}, use_awaitable);
    if (!send) co_await comm.async_receive(data, 1, tag{5}, use_awaitable);
    FAIL("a handler ran during shutdown");
  };
  {
    asio::io_context destroyed_context;
    for (int i = 0; i <= 100; ++i)
      spawn_task(destroyed_context,
                 transfer({destroyed_context.get_executor(), native_comm}, frame_tracker, i == 0));
    while (pending_operations(destroyed_context.get_executor()).size() < 101)
      destroyed_context.run_one();
    wait_at_barrier();
  }
  CHECK(frame_tracker.use_count() == 1);
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a truncated receive and a throwing handler do not affect other receives") {
  std::array<int, 3> values{};
  std::array<int, 3> call_counts{};
  for (std::size_t i = 0; i < 3; ++i) {
    world.async_receive(values[i], peer, tag{static_cast<int>(i)},
                        [&, i](error_code error, mpi::status) {
                          ++call_counts[i];
                          CHECK(error == (i == 1 ? mpi::error::truncated : error_code{}));
                          if (i == 0) throw std::range_error{"thrown by a handler"};
                        });
  }
  const std::array<int, 2> send_values{7, 8};
  for (int i = 0; i < 3; ++i)
    MPI_Send(send_values.data(), i == 1 ? 2 : 1, MPI_INT, peer, i, native_comm);
  wait_at_barrier();
  CHECK_THROWS_AS(run_until_done(io), std::range_error);
  run_until_done(io);
  CHECK(call_counts == std::array{1, 1, 1});
  CHECK((values[0] == 7 && values[2] == 7));
}

TEST_CASE_FIXTURE(mpi_fixture, "no handler runs after a handler has stopped the io_context") {
  int call_count = 0;
  for (int i = 0; i < 50; ++i)
    world.async_send(1, mpi::proc_null, tag{0}, [&](error_code) { ++call_count, io.stop(); });
  io.run();
  CHECK(call_count == 1);
}

}  // namespace doze::test
