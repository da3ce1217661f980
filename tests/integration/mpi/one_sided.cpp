#include "idle_gate.hpp"

namespace doze::test {
using window = mpi::window<int>;

TEST_CASE_FIXTURE(mpi_fixture,
                  "every rank puts, gets and accumulates" * doctest::test_suite("any")) {
  run_coroutine([&]() -> task {
    const mpi::progress_guard guard{io.get_executor()};
    const int next = (rank + 1) % world.size();
    const window shared_window = co_await window::async_allocate(world, 100002, use_awaitable);
    co_await shared_window.async_put(make_sequence(100000, rank), next, 2, use_awaitable);
    co_await shared_window.async_flush(next, use_awaitable);
    co_await shared_window.async_accumulate(3, 0, 0, MPI_SUM, use_awaitable);
    const int fetched_index =
        co_await shared_window.async_fetch_and_op(1, 0, 1, MPI_SUM, use_awaitable);
    co_await shared_window.async_flush(0, use_awaitable);
    unsigned index_mask = 1U << static_cast<unsigned>(fetched_index);
    co_await world.async_allreduce(mpi::in_place, index_mask, MPI_BOR, use_awaitable);
    CHECK(index_mask + 1 == 1U << static_cast<unsigned>(world.size()));
    if (rank == 0) CHECK(shared_window.local()[0] == 3 * world.size());
    std::vector<int> read_back(100000);
    co_await shared_window.async_get(read_back, next, 2, use_awaitable);
    CHECK(read_back == make_sequence(100000, rank));

    CHECK(std::get<0>(co_await shared_window.async_get(read_back, next, 3, use_tuple)) ==
          mpi::error::out_of_window);
    CHECK(std::get<0>(co_await shared_window.async_put(1, 99, 0, use_tuple)) ==
          mpi::error::invalid_rank);
    co_await shared_window.async_free(use_awaitable);
    CHECK(std::get<0>(co_await shared_window.async_flush(0, use_tuple)) == mpi::error::closed);
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "async_free waits for earlier accesses, and rejects later ones" *
                                   doctest::test_suite("any")) {
  const int next = (rank + 1) % world.size();
  const auto shared_window =
      run_for_result<window>(io, window::async_allocate(world, 100000, deferred));
  std::ranges::copy(make_sequence(100000, rank), shared_window.local().begin());
  CHECK(shared_window.local()[0] == rank);
  wait_at_barrier();
  std::vector<std::vector<int>> copies(8, std::vector<int>(100000));
  int success_count = 0;
  const auto count_success = [&](error_code error) { success_count += error ? 0 : 1; };
  for (auto& copy : copies) shared_window.async_get(copy, next, 0, count_success);
  shared_window.async_flush(next, count_success);
  shared_window.async_free([&](error_code error) { CHECK((!error && success_count == 9)); });
  CHECK(run_for_error(io, shared_window.async_put(1, next, 0, deferred)) == mpi::error::closed);
  CHECK(copies == std::vector(8, make_sequence(100000, next)));
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "an invalid window size or MPI_Op is rejected" * doctest::test_suite("any")) {
  using double_window = mpi::window<double>;
  const std::size_t count = rank == 0 ? std::size_t{1} << 45U : 1;
  CHECK(run_for_error(io, double_window::async_allocate(world, count, deferred)) ==
        mpi::error{MPI_ERR_SIZE});
  const auto shared_window =
      run_for_result<double_window>(io, double_window::async_allocate(world, 1, deferred));
  CHECK(run_for_error(io, shared_window.async_fetch_and_op(1, 0, 0, MPI_BAND, deferred)) ==
        mpi::error{MPI_ERR_OP});
  MPI_Op user_op = MPI_OP_NULL;
  MPI_Op_create(
      [](void*, void*, int*, MPI_Datatype*) { FAIL_CHECK("the user-defined MPI_Op was invoked"); },
      1, &user_op);
  for (MPI_Op op : {MPI_MAXLOC, MPI_LAND, user_op}) {
    CHECK(run_for_error(io, shared_window.async_accumulate(1.0, 0, 0, op, deferred)) ==
          mpi::error{MPI_ERR_OP});
  }
  MPI_Op_free(&user_op);
  CHECK(!run_for_error(io, shared_window.async_free(deferred)));
}

TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture, "a progress_guard serves the epoch of an origin that uses raw MPI") {
  // The fallback timeout must not be what serves the epoch.
  if (get_wait_policy(io.get_executor()).longest_sleep != wait_policy::never)
    set_policy(no_fallback_timeout);
  idle_gate gate{*this};
  int* value = nullptr;
  MPI_Win raw_window = MPI_WIN_NULL;
  MPI_Win_allocate(64, sizeof(int), MPI_INFO_NULL, native_comm, static_cast<void*>(&value),
                   &raw_window);
  *value = 0;
  wait_at_barrier();
  if (rank == 1) {
    gate.wait();
    const int sent_value = 8;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, raw_window);
    MPI_Put(&sent_value, 1, MPI_INT, 0, 0, 1, MPI_INT, raw_window);
    MPI_Win_unlock(0, raw_window);
  } else {
    gate.open_when_asleep();
    run_coroutine([&]() -> task {
      const mpi::progress_guard guard{io.get_executor()};
      // This rank makes no other MPI call, so only the guard can advance the epoch.
      co_await async_wait_until([&] { return *static_cast<volatile int*>(value) == 8; });
    });
    CHECK(get_stats().sleeps > 0);
  }
  MPI_Win_free(&raw_window);
}

TEST_CASE_FIXTURE(mpi_fixture, "a target that polls a flag in one window serves a get on another") {
  run_coroutine([&]() -> task {
    const mpi::progress_guard guard{io.get_executor()};
    const window data = co_await window::async_allocate(world, 1, use_awaitable);
    const window flag = co_await window::async_allocate(world, 1, use_awaitable);
    data.local()[0] = 41;
    CHECK(data.local()[0] == 41);
    co_await world.async_barrier(use_awaitable);
    if (rank == 0) {
      set_policy(no_timer);
      while (flag.local()[0] != 42) co_await async_sleep(30ms);
      set_policy({});
    } else {
      int value = 0;
      co_await async_sleep(10ms);
      co_await data.async_get(value, 0, 0, use_awaitable);
      co_await flag.async_put(value + 1, 0, 0, use_awaitable);
      co_await flag.async_flush(0, use_awaitable);
    }
    co_await data.async_free(use_awaitable);
    co_await flag.async_free(use_awaitable);
  });
}

}  // namespace doze::test
