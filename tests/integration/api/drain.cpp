// async_drain must complete under a policy that sets no timer of its own.
#include "mpi/fixture.hpp"

namespace doze::test {
namespace {

using pending_list = std::vector<pending_operation>;

}  // namespace

TEST_CASE_FIXTURE(mpi_fixture, "the timeout of a drain expires with longest_sleep = never") {
  set_policy(no_timer);
  int value = 0;
  world.async_receive(value, peer, tag{6}, expect_success);
  pending_list remaining;
  mpi::async_drain(io.get_executor(), 20ms, [&](error_code error, pending_list operations) {
    CHECK(!error);
    remaining = std::move(operations);
    io.stop();
  });
  run_until_done(io);
  CHECK((remaining.size() == 1 && remaining[0].tag == 6));

  wait_at_barrier();
  world.async_send(1, peer, tag{6}, expect_success);
  run_until_done(io);
}

TEST_CASE_FIXTURE(mpi_fixture, "a drain ends after the last operation with longest_sleep = never") {
  set_policy(no_timer);
  int value = 0;
  world.async_receive(value, peer, tag{0}, expect_success);
  asio::steady_timer timer{io, 10ms};
  timer.async_wait([&](error_code) { world.async_send(1, peer, tag{0}, expect_success); });
  const auto remaining = run_for_result<pending_list>(
      io, mpi::async_drain(io.get_executor(), std::chrono::nanoseconds::max(), deferred));
  CHECK(remaining.empty());
  CHECK(value == 1);
}

}  // namespace doze::test
