#include <atomic>
#include <latch>

#include "fixture.hpp"

namespace doze::test {
namespace {

task run_ping_pong(mpi::communicator world, tag message_tag, int round_trip_count,
                   std::atomic<int>& finished_count) {
  const int peer = 1 - world.rank();
  for (int i = 0, value = -1; i < round_trip_count; ++i) {
    co_await world.async_send(i, peer, message_tag, use_awaitable);
    co_await world.async_receive(value, peer, message_tag, use_awaitable);
    if (value != i) co_return;
  }
  ++finished_count;
}

void run_on_threads(const std::vector<asio::io_context*>& contexts) {
  std::vector<std::jthread> threads;
  threads.reserve(contexts.size());
  for (asio::io_context* io : contexts) threads.emplace_back([io] { io->run_for(hang_timeout); });
}

}  // namespace

TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture, "several threads run one io_context") {
  set_policy(no_timer);
  std::atomic<int> finished_count = 0;
  for (int i = 0; i < 8; ++i) {
    const auto executor =
        i % 2 == 0 ? asio::any_io_executor{asio::make_strand(io)} : io.get_executor();
    spawn_task(executor, run_ping_pong({executor, native_comm}, tag{i}, 300, finished_count));
  }
  run_on_threads({&io, &io, &io});
  CHECK(finished_count == 8);
}

TEST_CASE_FIXTURE(mpi_fixture, "a handler that blocks does not delay handlers on other threads") {
  std::latch both_handlers{2};
  std::array<int, 2> values{};
  for (int& value : values) {
    world.async_receive(value, peer, tag{0}, [&](auto...) { both_handlers.arrive_and_wait(); });
    world.async_send(3, peer, tag{0}, expect_success);
  }
  run_on_threads({&io, &io});
  CHECK(values == std::array{3, 3});
}

TEST_CASE_FIXTURE(mpi_fixture, "several io_contexts are busy concurrently") {
  std::array<asio::io_context, 2> other_contexts;
  const std::vector contexts{&io, other_contexts.data(), &other_contexts[1]};
  std::atomic<int> finished_count = 0;
  int tag_value = 0;
  for (asio::io_context* context : contexts) {
    spawn_task(*context, run_ping_pong({context->get_executor(), native_comm}, tag{tag_value++},
                                       1000, finished_count));
  }
  run_on_threads(contexts);
  CHECK(finished_count == 3);
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "each of two io_contexts is woken for its own messages, without a timer") {
  asio::io_context other_context;
  set_policy(no_timer);
  set_wait_policy(other_context.get_executor(), no_timer);
  const auto reply_to_requests = [&](mpi::communicator comm, int tag_value) -> task {
    for (int i = 0, value = -1; i < 5; ++i) {
      co_await comm.async_receive(value, 0, tag{tag_value}, use_awaitable);
      co_await comm.async_send(value + tag_value, 0, tag{tag_value}, use_awaitable);
    }
  };
  if (rank == 1) {
    spawn_task(io, reply_to_requests(world, 0));
    spawn_task(other_context, reply_to_requests({other_context.get_executor(), native_comm}, 1));
    run_on_threads({&io, &other_context});
    CHECK((io.stopped() && other_context.stopped()));
    return;
  }
  run_coroutine([&]() -> task {
    for (const int tag_value : {0, 0, 0, 1, 1, 0, 1, 0, 1, 1}) {
      int value = 0;
      co_await async_sleep(5ms);
      co_await world.async_send(40, 1, tag{tag_value}, use_awaitable);
      co_await world.async_receive(value, 1, tag{tag_value}, use_awaitable);
      CHECK(value == 40 + tag_value);
    }
  });
}

}  // namespace doze::test
