#include "fixture.hpp"
#include "support/count_new.hpp"

namespace doze::test {
TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture, "operations allocate no memory in the steady state") {
  run_coroutine([&]() -> task {
    std::array<int, 64> values{};
    std::size_t baseline_count = 0;
    for (int round = 0; round < 200; ++round) {
      if (round == 100) baseline_count = operator_new_call_count;
      for (int& value : values) world.async_receive(value, peer, tag{0}, [](auto...) {});
      for (int i = 0; i < 64; ++i) co_await world.async_send(int{i}, peer, tag{0}, use_awaitable);
      co_await world.async_send(round, peer, tag{1}, use_awaitable);
      co_await world.async_receive(values[0], peer, tag{1}, use_awaitable);
    }
    CHECK(operator_new_call_count - baseline_count <
          100);  // The pool may still grow during these 13,000 operations.
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "a pending operation takes at most 256 bytes") {
  allocation_log log;
  int value = 0;
  world.async_receive(value, peer, tag{0},
                      asio::bind_allocator(counting_allocator<char>{log}, expect_success));
  // The allocation includes the handler's 8 bytes. The request table adds a request and a pointer
  // to each of two lists.
  CHECK(log.total_bytes - 8 + 2 * (sizeof(MPI_Request) + sizeof(void*)) <= 256);
  world.async_send(1, peer, tag{0}, expect_success);
  run_until_done(io);
}

}  // namespace doze::test
