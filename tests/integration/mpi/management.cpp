// Communicator creation, files and async_drain.
#include "fixture.hpp"

namespace doze::test {
using optional_communicator = std::optional<mpi::communicator>;

TEST_SUITE_BEGIN("any");

TEST_CASE_FIXTURE(mpi_fixture, "async_split and async_duplicate match MPI's blocking calls") {
  const optional_communicator subset = run_for_result<optional_communicator>(
      io, world.async_split(rank == 2 ? MPI_UNDEFINED : rank % 2, -rank, deferred));
  MPI_Comm reference_comm = MPI_COMM_NULL;
  MPI_Comm_split(native_comm, rank == 2 ? MPI_UNDEFINED : rank % 2, -rank, &reference_comm);
  REQUIRE(subset.has_value() == (rank != 2));
  int comparison = MPI_CONGRUENT;
  if (subset)
    MPI_Comm_compare(subset->native_handle(), reference_comm, &comparison),
        MPI_Comm_free(&reference_comm);
  CHECK(comparison == MPI_CONGRUENT);
  MPI_Comm_compare(
      run_for_result<optional_communicator>(io, world.async_duplicate(deferred))->native_handle(),
      native_comm, &comparison);
  CHECK(comparison == MPI_CONGRUENT);
  CHECK(run_for_result<optional_communicator>(io, world.async_split_by_host(deferred)).has_value());
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a negative color fails on its own rank only, and excludes that rank") {
  world.async_split(
      rank == 0 ? -7 : 0, 0, [&](error_code error, const optional_communicator& remaining) {
        CHECK(error == (rank == 0 ? mpi::error::invalid_color : error_code{}));
        CHECK((remaining ? remaining->size() : 0) == (rank == 0 ? 0 : world.size() - 1));
      });
  run_until_done(io);
}

TEST_CASE_FIXTURE(mpi_fixture, "two communicators are split concurrently, in opposite orders") {
  const scoped_comm second;
  const std::array comms{world, mpi::communicator{io.get_executor(), second.native_comm}};
  int success_count = 0;
  for (int round = 0; round < 10; ++round) {
    std::array<int, 2> sums{1, 1};
    for (const int step : {0, 1}) {
      const auto index = static_cast<std::size_t>((step + rank) % 2);
      comms[index].async_split(0, rank, [&](error_code error, const optional_communicator& comm) {
        success_count += !error && comm->size() == world.size() ? 1 : 0;
      });
      // The next collective must not be matched with the split's internal collectives.
      comms[index].async_allreduce(mpi::in_place, sums[index], MPI_SUM, expect_success);
    }
    run_until_done(io);
    CHECK(sums == std::array{world.size(), world.size()});
  }
  CHECK(success_count == 20);
}

TEST_CASE_FIXTURE(mpi_fixture, "ranks write and read one file") {
  const temporary_path temporary;
  const std::string& path = temporary.name;
  CHECK(run_for_error(io, mpi::file::async_open(world, path, MPI_MODE_RDONLY, deferred)).value() ==
        MPI_ERR_NO_SUCH_FILE);
  run_coroutine([&]() -> task {
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    const mpi::file file = co_await mpi::file::async_open(world, path, mode, use_awaitable);
    const MPI_Offset start = MPI_Offset{8000} * rank;
    co_await file.async_write_at(start, make_sequence(1000, 2000 * rank), use_awaitable);
    co_await file.async_write_at_all(start + 4000, make_sequence(1000, 2000 * rank + 1000),
                                     use_awaitable);
    co_await world.async_barrier(use_awaitable);
    std::vector<int> contents(2000 * static_cast<std::size_t>(world.size()));
    const mpi::status read = co_await file.async_read_at(0, contents, use_awaitable);
    CHECK((read.count<int>() == contents.size() && contents == make_sequence(contents.size())));
    co_await file.async_read_at_all(start + 4, contents[0], use_awaitable);
    CHECK(contents[0] == 2000 * rank + 1);
    co_await file.async_close(use_awaitable);
    const auto [error, ignored] = co_await file.async_read_at(0, contents, use_tuple);
    CHECK(error == mpi::error::closed);
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "async_close waits for earlier writes, and rejects later ones") {
  const temporary_path path;
  const auto open_file = [&] {
    const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    return run_for_result<mpi::file>(io, mpi::file::async_open(world, path.name, mode, deferred));
  };
  const std::vector<int> data = make_sequence(1 << 18, rank);
  const auto get_offset = [&](int block) { return MPI_Offset{8 * rank + block} << 20; };
  int write_count = 0;
  const auto count_write = [&](error_code error, const mpi::status& status) {
    write_count += !error && status.count<int>() == data.size() ? 1 : 0;
  };
  mpi::file file = open_file();
  for (int block = 0; block < 7; ++block) file.async_write_at(get_offset(block), data, count_write);
  file.async_write_at_all(get_offset(7), data, count_write);
  file.async_close([&](error_code error) { CHECK((!error && write_count == 8)); });
  file.async_close([](error_code error) { CHECK(error == mpi::error::closed); });
  CHECK(run_for_error(io, file.async_write_at(0, data, deferred)) == mpi::error::closed);
  file = open_file();
  for (int block = 0; block < 8; ++block) {
    std::vector<int> read_back(data.size());
    CHECK((!run_for_error(io, file.async_read_at(get_offset(block), read_back, deferred)) &&
           read_back == data));
  }
  CHECK(!run_for_error(io, file.async_close(deferred)));
}

TEST_SUITE_END;
TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture,
                  "the io_context keeps running while a duplicate or split waits for a peer") {
  const scoped_comm control_comm;
  const mpi::communicator control{io.get_executor(), control_comm.native_comm};
  for (const bool split : {false, true}) {
    optional_communicator comm;
    const auto start = [&] {
      const auto store_result = [&](error_code, optional_communicator result) {
        comm = std::move(result);
      };
      split ? world.async_split(0, 0, store_result) : world.async_duplicate(store_result);
    };
    run_coroutine([&]() -> task {
      int start_signal = 0;
      if (rank == 1) co_await control.async_receive(start_signal, 0, tag{0}, use_awaitable);
      start();
      if (rank == 0) co_await async_sleep(20ms);
      if (rank == 0) co_await control.async_send(start_signal, 1, tag{0}, use_awaitable);
    });
    CHECK((comm && comm->size() == 2));
  }
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "async_drain returns the operations that are pending at its timeout") {
  run_coroutine([&]() -> task {
    const mpi::progress_guard guard{io.get_executor()};
    int value = 0;
    world.async_receive(value, peer, tag{4}, expect_success);
    auto pending = co_await mpi::async_drain(io.get_executor(), 10ms, use_awaitable);
    CHECK((pending.size() == 1 && pending[0].tag == 4));
    co_await world.async_barrier(use_awaitable);
    world.async_send(6, peer, tag{4}, expect_success);
    pending = co_await mpi::async_drain(io.get_executor(), 1h, use_awaitable);
    CHECK((pending.empty() && value == 6));
  });
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "drains wait for operations that handlers initiate, but not for each other") {
  // Each receive completes in its first test, so nothing is pending between two polls.
  int remaining_count = 20000;
  std::function<void(error_code, mpi::status)> receive_next = [&](error_code, mpi::status) {
    if (--remaining_count == 0) return;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(&rank, 1, MPI_INT, rank, 0, native_comm, &request);
    MPI_Request_free(&request);
    world.async_receive(peer, rank, tag{0}, receive_next);
  };
  receive_next({}, {});
  int drain_count = 0;
  for (int drain = 0; drain < 2; ++drain) {
    mpi::async_drain(io.get_executor(), 1h, [&](error_code error, const auto& pending) {
      CHECK((!error && pending.empty() && remaining_count == 0));
      ++drain_count;
    });
  }
  run_until_done(io);
  CHECK(drain_count == 2);
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "a send keeps its communicator alive after its io_context is destroyed") {
  static bool is_freed = false;
  std::vector<int> data = rank == 0 ? make_sequence(1 << 20) : std::vector<int>(1 << 20);
  std::optional<asio::io_context> short_lived_context{std::in_place};
  set_wait_policy(short_lived_context->get_executor(), {.shutdown_time = 1ms});
  optional_communicator copy = run_for_result<optional_communicator>(
      *short_lived_context,
      mpi::communicator{short_lived_context->get_executor(), native_comm}.async_duplicate(
          deferred));
  if (rank == 0) {
    int key = MPI_KEYVAL_INVALID;
    const auto on_delete = [](MPI_Comm, int, void*, void*) { return is_freed = true, MPI_SUCCESS; };
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, nullptr);
    MPI_Comm_set_attr(copy->native_handle(), key, nullptr);
    MPI_Comm_free_keyval(&key);
    copy->async_send_synchronous(data, 1, tag{0}, [](error_code) {
      FAIL("a handler ran after its io_context was destroyed");
    });
    copy.reset();
    short_lived_context.reset();
  }
  wait_at_barrier();
  if (rank == 1)
    CHECK(!run_for_error(*short_lived_context, copy->async_receive(data, 0, tag{0}, deferred)));
  CHECK(!run_for_error(io, world.async_barrier(deferred)));
  CHECK((!is_freed && data == make_sequence(1 << 20)));
}

}  // namespace doze::test
