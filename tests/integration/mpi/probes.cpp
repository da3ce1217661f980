// Probes, messages of unknown size, send-receive, and structs.
#include "fixture.hpp"

namespace {
struct particle {
  char kind;
  std::array<double, 3> position;
  int untransferred;
};
}  // namespace

template <>
struct doze::mpi::datatype_traits<particle> : members<&particle::kind, &particle::position> {};

namespace doze::test {

TEST_CASE_FIXTURE(mpi_fixture, "ranks exchange large buffers and structs in a ring" *
                                   doctest::test_suite("any")) {
  set_policy(no_timer);
  const int next = (rank + 1) % world.size();
  const int previous = (rank + world.size() - 1) % world.size();
  std::vector<int> receive_values(1 << 19);
  const auto status = run_for_result<mpi::status>(
      io, world.async_send_receive(make_sequence(receive_values.size(), rank), next, tag{1},
                                   receive_values, previous, tag{1}, deferred));
  CHECK((status.source() == previous &&
         receive_values == make_sequence(receive_values.size(), previous)));
  CHECK(run_for_error(io, world.async_send_receive(1, 99, tag{1}, receive_values, previous, tag{1},
                                                   deferred)) == mpi::error::invalid_rank);

  const std::array<particle, 2> sent_particles{{{'a', {1, 2, 3}, 7}, {'b', {4, 5, 6}, 7}}};
  std::array<particle, 2> received{};
  CHECK(!run_for_error(io, world.async_send_receive(sent_particles, next, tag{2}, received,
                                                    previous, tag{2}, deferred)));
  CHECK((received[1].kind == 'b' && received[1].position == sent_particles[1].position &&
         received[1].untransferred == 0));

  const auto add_positions = [](particle a, const particle& b) {
    return a.position[0] += b.position[0], a;
  };
  CHECK(
      !run_for_error(io, world.async_allreduce(sent_particles, received, add_positions, deferred)));
  CHECK((received[1].position[0] == 4 * world.size() && received[1].untransferred == 0));
  const auto null_exchange = world.async_send_receive(1, mpi::proc_null, tag{}, receive_values,
                                                      mpi::proc_null, tag{}, deferred);
  CHECK(run_for_result<mpi::status>(io, null_exchange).source() == mpi::proc_null);
}

TEST_CASE_FIXTURE(mpi_fixture, "async_send_receive reports the error of the half that MPI rejects" *
                                   doctest::test_suite("any")) {
  MPI_Datatype uncommitted = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  std::array<int, 2> pair{};
  const auto invalid_buffer = mpi::buffer(pair.data(), 1, uncommitted);
  int received = 0;
  world.async_send(7, rank, tag{1}, expect_success);
  CHECK(run_for_error(io, world.async_send_receive(invalid_buffer, rank, tag{2}, received, rank,
                                                   tag{1}, deferred)) ==
        mpi::error::invalid_datatype);
  CHECK(received == 7);
  CHECK(run_for_error(io, world.async_send_receive(make_sequence(5000), rank, tag{2},
                                                   invalid_buffer, rank, tag{1}, deferred)) ==
        mpi::error::invalid_datatype);
  int was_sent = 0;
  MPI_Iprobe(rank, 2, native_comm, &was_sent, MPI_STATUS_IGNORE);
  CHECK(was_sent == 0);
  MPI_Type_free(&uncommitted);
}

TEST_SUITE_BEGIN("2");

TEST_CASE_FIXTURE(mpi_fixture, "a probe sleeps until its message arrives or it is cancelled") {
  set_policy(no_timer);
  run_coroutine([&]() -> task {
    const auto [error, ignored] =
        co_await world.async_probe(peer, tag{9}, doze::cancel_after(2ms, use_tuple));
    CHECK(error == asio::error::operation_aborted);
    if (rank == 0) co_await async_sleep(20ms);
    if (rank == 0)
      co_return co_await world.async_send(make_sequence(50000), 1, tag{3}, use_awaitable);
    const mpi::status probe_status =
        co_await world.async_probe(mpi::any_source, mpi::any_tag, use_awaitable);
    auto matched = co_await world.async_matched_probe(probe_status.source(), probe_status.tag(),
                                                      use_awaitable);
    std::vector<int> data(matched.status().count<int>());
    co_await world.async_receive(data, std::move(matched), use_awaitable);
    CHECK(data == make_sequence(50000));
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "eight coroutines receive messages of unknown size") {
  set_policy(no_timer);
  const std::array<std::size_t, 8> counts{0, 1, 100, 300000, 5000, 1 << 18, 70000, 3};
  std::array<int, 8> arrival_counts{};
  const auto receive = [&]() -> task {
    const auto [error, received] = co_await world.async_receive_message<int>(
        mpi::any_source, mpi::any_tag, 1 << 20, use_tuple);
    const auto index = static_cast<std::size_t>(received.tag.value());
    ++arrival_counts.at(index);
    CHECK(error == (index == 3 ? mpi::error::message_too_large : error_code{}));
    CHECK(received.data == make_sequence(index == 3 ? 0 : counts[index]));
  };
  for (int i = 0; i < 8; ++i) {
    spawn_task(io, receive());
    world.async_send(make_sequence(counts[static_cast<std::size_t>(i)]), peer, tag{i},
                     expect_success);
  }
  run_until_done(io);
  CHECK(arrival_counts == std::array{1, 1, 1, 1, 1, 1, 1, 1});
}

}  // namespace doze::test
