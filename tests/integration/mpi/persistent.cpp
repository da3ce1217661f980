#include "fixture.hpp"

namespace doze::test {
using mpi::persistent_request;

TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture,
                  "a persistent receive is cancelled, restarted, matched and truncated") {
  int value = 0;
  const auto receive = persistent_request::receive(world, value, peer, tag{0});
  CHECK(run_for_error(io, receive.async_start(doze::cancel_after(1ms, deferred))) ==
        asio::error::operation_aborted);
  wait_at_barrier();
  for (const int sent : {5, 6}) {
    receive.async_start(expect_success);
    receive.async_start(
        [](error_code error, mpi::status) { CHECK(error == mpi::error::already_started); });
    world.async_send(int{sent}, peer, tag{0}, expect_success);
    run_until_done(io);
    CHECK(value == sent);
  }
  world.async_send(make_sequence(2), peer, tag{0}, expect_success);
  CHECK(run_for_error(io, receive.async_start(deferred)) == mpi::error::truncated);
  CHECK_THROWS_AS(persistent_request::send(world, value, 7, tag{0}), system_error);
}

TEST_CASE_FIXTURE(mpi_fixture, "a request_group supports wait_all, wait_any and wait_next") {
  set_policy(no_timer);
  const std::vector<int> send_values = make_sequence(100000, rank);
  std::vector<int> receive_values(send_values.size());
  int unmatched_value = 0;
  mpi::request_group group{world};
  group.add(persistent_request::receive(world, receive_values, peer, tag{0}));
  group.add(persistent_request::send(world, send_values, peer, tag{0}));
  run_coroutine([&]() -> task {
    group.start();
    co_await group.async_wait_all(use_awaitable);
    CHECK(receive_values == make_sequence(send_values.size(), peer));

    const std::size_t unmatched_index =
        group.add(persistent_request::receive(world, unmatched_value, peer, tag{1}));
    group.start();
    const auto any_completed = co_await group.async_wait_any(use_awaitable);
    const auto first = co_await group.async_wait_next(use_awaitable);
    const auto second = co_await group.async_wait_next(use_awaitable);
    CHECK((any_completed.index == first.index && first.index + second.index == 1));
    group.cancel();
    const auto [error, cancelled] = co_await group.async_wait_next(use_tuple);
    CHECK((error == asio::error::operation_aborted && cancelled.index == unmatched_index));
    const auto [final_error, ignored] = co_await group.async_wait_next(use_tuple);
    CHECK(final_error == mpi::error::nothing_started);
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "requests outlive their request_group, and run() waits for them") {
  const std::vector<int> send_values = make_sequence(100000, rank);
  std::vector<int> receive_values(send_values.size());
  {
    mpi::request_group group{world};
    group.add(persistent_request::receive(world, receive_values, peer, tag{0}));
    group.add(persistent_request::send(world, send_values, peer, tag{0}));
    group.start();
  }
  run_until_done(io);
  CHECK(receive_values == make_sequence(send_values.size(), peer));
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a request_group returns results in completion order while members restart") {
  int value = 0;
  mpi::request_group group{world};
  for (int member = 0; member < 3; ++member)
    group.add(persistent_request::send(world, value, mpi::proc_null, tag{0}));
  group.start();
  for (std::size_t iteration = 0; iteration < 100; ++iteration) {
    const auto completed =
        run_for_result<mpi::finished_request>(io, group.async_wait_next(deferred));
    CHECK(completed.index == iteration % 3);
    group.start(completed.index);
  }
  const std::size_t unmatched_index =
      group.add(persistent_request::receive(world, value, peer, tag{0}));
  group.start(unmatched_index);
  group.start(unmatched_index);
  group.cancel();
  CHECK(run_for_error(io, group.async_wait_all(deferred)) == mpi::error::already_started);
  CHECK(run_for_error(io, group.async_wait_next(deferred)) == mpi::error::nothing_started);
  CHECK_THROWS_AS(group.start(unmatched_index + 1), std::out_of_range);
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a partitioned transfer succeeds, or throws if MPI does not support it") {
  std::vector<int> data = rank == 0 ? make_sequence(4000) : std::vector<int>(4000);
  const auto make_request = [&] {
    return rank == 0 ? persistent_request::partitioned_send(world, data, 4, 1, tag{0})
                     : persistent_request::partitioned_receive(world, data, 4, 0, tag{0});
  };
#if MPI_VERSION >= 4
  const persistent_request request = make_request();
  request.async_start(expect_success);
  for (int partition = 3; rank == 0 && partition >= 0; --partition) request.ready(partition);
  run_until_done(io);
  CHECK(data == make_sequence(4000));
#else
  CHECK_THROWS_WITH(make_request(), doctest::Contains("lacks the call"));
#endif
}

}  // namespace doze::test
