// Runs the conformance checks on every operation. Both ranks run the same checks, and each starts
// the counterpart that its peer needs.
#include <doze/mpi/service.hpp>

#include <deque>

#include "conformance_checker.hpp"

/// Expands to the name and make_operation arguments of conformance_checker::check.
#define NAMED_OPERATION(...) #__VA_ARGS__, [&] { return __VA_ARGS__; }

namespace doze::test {
namespace {

using optional_communicator = std::optional<mpi::communicator>;

struct conformance_fixture : mpi_fixture, conformance_checker {
  conformance_fixture() : conformance_checker(io) {}

  const tag message_tag{1};
  int send_value = rank + 1;
  int receive_value = 0;
  std::array<int, 2> send_pair{send_value, send_value};
  std::array<int, 2> receive_pair{};
  const mpi::layout blocks{{1, 1}, {0, 1}};
  const mpi::typed_layout typed_blocks{{1, 1}, {0, 4}, {MPI_INT, MPI_INT}};
  const callback send = [this] { world.async_send(send_value, peer, message_tag, expect_success); };
  const callback receive = [this] {
    world.async_receive(receive_value, peer, message_tag, expect_success);
  };
};

}  // namespace

TEST_SUITE_BEGIN("2");

// There are three initiation types. Each is checked once directly, without type erasure.

TEST_CASE_FIXTURE(mpi_fixture, "a point-to-point operation conforms with every token") {
  int send_count = 0;
  int last_value = 0;
  check_conformance(io, [&](auto&& token) {
    world.async_send(int{send_count++}, peer, tag{1}, expect_success);
    return world.async_receive(last_value, peer, tag{1}, std::forward<decltype(token)>(token));
  });
  CHECK(last_value == send_count - 1);
}

TEST_CASE_FIXTURE(mpi_fixture, "async_wait conforms with every token") {
  check_conformance(io, [&](auto&& token) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(native_comm, &request);
    return mpi::async_wait(io.get_executor(), mpi::request{request},
                           std::forward<decltype(token)>(token));
  });
}

TEST_CASE_FIXTURE(mpi_fixture, "a composed operation conforms with every token") {
  check_conformance(io, [&](auto&& token) {
    world.async_send(1, peer, tag{0}, expect_success);
    return world.async_receive_message<int>(peer, tag{0}, 4, std::forward<decltype(token)>(token));
  });
}

TEST_CASE_FIXTURE(conformance_fixture, "sends conform") {
  check(NAMED_OPERATION(world.async_send(send_value, peer, message_tag, deferred)), receive);
  check(NAMED_OPERATION(world.async_send_synchronous(send_value, peer, message_tag, deferred)),
        receive);
  CHECK(receive_value == peer + 1);
}

// A cancelled receive must match no message, so each of these cases has its own communicator.

TEST_CASE_FIXTURE(conformance_fixture, "async_receive conforms") {
  check_cancellable(
      NAMED_OPERATION(world.async_receive(receive_value, peer, message_tag, deferred)), send);
  CHECK(receive_value == peer + 1);
}

TEST_CASE_FIXTURE(conformance_fixture, "async_send_receive conforms") {
  int counterpart_value = 0;
  check_cancellable(
      NAMED_OPERATION(world.async_send_receive(send_value, peer, tag{2}, receive_value, peer,
                                               message_tag, deferred)),
      [&] {
        send();
        world.async_receive(counterpart_value, peer, tag{2}, expect_success);
      },
      [&] { world.async_receive(counterpart_value, peer, tag{2}, expect_success); });
  CHECK((receive_value == peer + 1 && counterpart_value == receive_value));
}

TEST_CASE_FIXTURE(conformance_fixture, "async_receive_message conforms") {
  check_cancellable(
      NAMED_OPERATION(world.async_receive_message<int>(peer, message_tag, 4, deferred)), send);
  for (const auto& result : take_results<mpi::message<int>>()) CHECK(result.data.at(0) == peer + 1);
}

TEST_CASE_FIXTURE(conformance_fixture, "async_probe conforms") {
  int send_count = 0;
  check_cancellable(NAMED_OPERATION(world.async_probe(peer, tag{send_count}, deferred)),
                    [&] { world.async_send(send_value, peer, tag{send_count++}, expect_success); });
  for (const mpi::status& result : take_results<mpi::status>())
    CHECK(!run_for_error(
        io, world.async_receive(receive_value, result.source(), result.tag(), deferred)));
}

TEST_CASE_FIXTURE(conformance_fixture,
                  "async_matched_probe and the receive that follows it conform") {
  check_cancellable(NAMED_OPERATION(world.async_matched_probe(peer, message_tag, deferred)), send);
  auto messages = take_results<mpi::matched_message>();
  wait_at_barrier();
  send();
  messages.push_back(run_for_result<mpi::matched_message>(
      io, world.async_matched_probe(peer, message_tag, deferred)));
  std::size_t used_count = 0;
  check(NAMED_OPERATION(
      world.async_receive(receive_value, std::move(messages.at(used_count++)), deferred)));
  CHECK((used_count == messages.size() && receive_value == peer + 1));
}

TEST_CASE_FIXTURE(conformance_fixture, "persistent requests conform") {
  const auto receive_request =
      mpi::persistent_request::receive(world, receive_value, peer, message_tag);
  const auto send_request = mpi::persistent_request::send(world, send_value, peer, message_tag);
  check_cancellable(NAMED_OPERATION(receive_request.async_start(deferred)), send);
  CHECK(std::exchange(receive_value, 0) == peer + 1);
  wait_at_barrier();
  check(NAMED_OPERATION(send_request.async_start(deferred)), receive);
  CHECK(receive_value == peer + 1);
}

TEST_CASE_FIXTURE(conformance_fixture, "the waits of a request_group conform") {
  mpi::request_group group{world};
  group.add(mpi::persistent_request::receive(world, receive_value, peer, message_tag));
  const auto discard_results = [&] { group.async_wait_all([](error_code) {}); };
  const callback start = [&] { discard_results(), group.start(), send(); };
  const callback start_and_cancel = [&] {
    discard_results(), group.start();
    asio::post(io, [&] { group.cancel(); });
  };
  check_cancellable(NAMED_OPERATION(group.async_wait_all(deferred)), start, start_and_cancel);
  wait_at_barrier();
  check_cancellable(NAMED_OPERATION(group.async_wait_any(deferred)), start, start_and_cancel);
  wait_at_barrier();
  check_cancellable(NAMED_OPERATION(group.async_wait_next(deferred)), start, start_and_cancel);
  CHECK(receive_value == peer + 1);
}

TEST_CASE_FIXTURE(conformance_fixture, "collectives conform") {
  check(NAMED_OPERATION(world.async_barrier(deferred)));
  check(NAMED_OPERATION(world.async_broadcast(receive_value, 0, deferred)));
  check(NAMED_OPERATION(world.async_gather(send_value, receive_pair, 0, deferred)));
  check(NAMED_OPERATION(world.async_gatherv(send_value, receive_pair, blocks, 0, deferred)));
  check(NAMED_OPERATION(world.async_scatter(send_pair, receive_value, 0, deferred)));
  check(NAMED_OPERATION(world.async_scatterv(send_pair, blocks, receive_value, 0, deferred)));
  check(NAMED_OPERATION(world.async_allgather(send_value, receive_pair, deferred)));
  check(NAMED_OPERATION(world.async_allgatherv(send_value, receive_pair, blocks, deferred)));
  check(NAMED_OPERATION(world.async_alltoall(send_pair, receive_pair, deferred)));
  check(NAMED_OPERATION(world.async_alltoallv(send_pair, blocks, receive_pair, blocks, deferred)));
  check(NAMED_OPERATION(
      world.async_alltoallw(send_pair, typed_blocks, receive_pair, typed_blocks, deferred)));
  CHECK(receive_pair == std::array{1, 2});
  check(NAMED_OPERATION(world.async_reduce(send_value, receive_value, MPI_SUM, 0, deferred)));
  check(NAMED_OPERATION(world.async_scan(send_value, receive_value, MPI_SUM, deferred)));
  check(NAMED_OPERATION(world.async_exscan(send_value, receive_value, MPI_SUM, deferred)));
  check(NAMED_OPERATION(
      world.async_reduce_scatter_block(send_pair, receive_value, MPI_SUM, deferred)));
  check(NAMED_OPERATION(
      world.async_reduce_scatter(send_pair, receive_value, blocks, MPI_SUM, deferred)));
  // An rvalue, which the deferred operation must own.
  check(NAMED_OPERATION(
      world.async_allreduce(std::vector{10 * send_value}, receive_value, MPI_SUM, deferred)));
  CHECK(receive_value == 30);
}

TEST_CASE_FIXTURE(conformance_fixture,
                  "communicator creation and neighborhood collectives conform") {
  check(NAMED_OPERATION(world.async_duplicate(deferred)));
  check(NAMED_OPERATION(world.async_split(0, 0, deferred)));
  check(NAMED_OPERATION(world.async_split_by_host(deferred)));
  check(NAMED_OPERATION(world.async_create(MPI_Comm_dup, deferred)));
  check(NAMED_OPERATION(world.async_create_cartesian({2}, {0}, deferred)));
  check(NAMED_OPERATION(world.async_create_graph({0, 1}, {0, 1}, deferred)));
  const mpi::communicator graph = take_results<optional_communicator>().back().value();
  check(NAMED_OPERATION(graph.async_neighbor_allgather(send_value, receive_pair, deferred)));
  check(
      NAMED_OPERATION(graph.async_neighbor_allgatherv(send_value, receive_pair, blocks, deferred)));
  check(NAMED_OPERATION(graph.async_neighbor_alltoall(send_pair, receive_pair, deferred)));
  check(NAMED_OPERATION(
      graph.async_neighbor_alltoallv(send_pair, blocks, receive_pair, blocks, deferred)));
  check(NAMED_OPERATION(graph.async_neighbor_alltoallw(send_pair, typed_blocks, receive_pair,
                                                       typed_blocks, deferred)));
  CHECK(receive_pair == std::array{1, 2});
}

TEST_CASE_FIXTURE(conformance_fixture, "windows conform") {
  using window = mpi::window<int>;
  asio::io_context guard_context;  // A guard on `io` would prevent run() from returning.
  const mpi::progress_guard guard{guard_context.get_executor()};
  check(NAMED_OPERATION(window::async_allocate(world, 1, deferred)));
  const auto windows = take_results<window>();
  const window& first_window = windows.at(0);
  check(NAMED_OPERATION(first_window.async_accumulate(send_value, peer, 0, MPI_SUM, deferred)));
  check(NAMED_OPERATION(first_window.async_fetch_and_op(1, peer, 0, MPI_SUM, deferred)));
  const std::vector<int> fetched = take_results<int>();
  CHECK(fetched == make_sequence(fetched.size(), send_value * static_cast<int>(fetched.size())));
  check(NAMED_OPERATION(first_window.async_put(send_value, peer, 0, deferred)));
  check(NAMED_OPERATION(first_window.async_flush(peer, deferred)));
  check(NAMED_OPERATION(first_window.async_get(receive_value, peer, 0, deferred)));
  CHECK(receive_value == send_value);
  std::size_t used_count = 0;
  check(NAMED_OPERATION(windows.at(used_count++).async_free(deferred)));
  for (const window& freed : windows) CHECK(freed.native_handle() == MPI_WIN_NULL);
}

TEST_CASE_FIXTURE(conformance_fixture, "files conform") {
  const temporary_path path;
  check(NAMED_OPERATION(
      mpi::file::async_open(world, path.name, MPI_MODE_CREATE | MPI_MODE_RDWR, deferred)));
  const auto files = take_results<mpi::file>();
  const mpi::file& file = files.at(0);
  const MPI_Offset start = MPI_Offset{8} * rank;
  check(NAMED_OPERATION(file.async_write_at(start, send_value, deferred)));
  check(NAMED_OPERATION(file.async_write_at_all(start + 4, send_value, deferred)));
  check(NAMED_OPERATION(file.async_read_at(start, receive_pair[0], deferred)));
  check(NAMED_OPERATION(file.async_read_at_all(start + 4, receive_pair[1], deferred)));
  CHECK(receive_pair == send_pair);
  std::size_t used_count = 0;
  check(NAMED_OPERATION(files.at(used_count++).async_close(deferred)));
  for (const mpi::file& closed : files) CHECK(closed.native_handle() == MPI_FILE_NULL);
}

TEST_CASE_FIXTURE(conformance_fixture, "async_drain conforms") {
  check_cancellable(NAMED_OPERATION(mpi::async_drain(io.get_executor(), 1h, deferred)),
                    [&] { send(), receive(); });
  for (const auto& pending : take_results<std::vector<pending_operation>>()) CHECK(pending.empty());
}

TEST_CASE_FIXTURE(conformance_fixture,
                  "dynamic process operations conform when they are unsupported") {
  expected_error = mpi::error::unsupported;
  check(NAMED_OPERATION(mpi::async_accept(world, "port", 0, deferred)));
  check(NAMED_OPERATION(mpi::async_connect(world, "port", 0, deferred)));
  check(NAMED_OPERATION(mpi::async_spawn(world, "program", {}, 1, 0, deferred)));
}

// A running dispatcher prevents run() from returning, so each call uses a new one and stops it.
TEST_CASE_FIXTURE(conformance_fixture, "dispatcher::async_call conforms") {
  std::deque<scoped_comm> comms(32);
  std::deque<mpi::dispatcher> dispatchers;
  std::optional<mpi::communicator> peer_comm;
  const auto make_call = [&] {
    const auto get_communicator = [&](int dispatcher_rank) {
      const std::size_t index = 2 * dispatchers.size() + static_cast<std::size_t>(dispatcher_rank);
      return mpi::communicator{io.get_executor(), comms.at(index).native_comm};
    };
    peer_comm = get_communicator(peer);
    return dispatchers.emplace_back(get_communicator(rank)).async_call("job", deferred);
  };
  const callback serve = [&] {
    spawn_task(io,
               mpi::serve(*peer_comm, peer, [](std::string text) -> asio::awaitable<std::string> {
                 co_return text + " done";
               }));
    spawn_task(io, dispatchers.back().run());
    asio::post(io, [&dispatcher = dispatchers.back()] { dispatcher.stop(); });
  };
  check_cancellable("dispatcher", make_call, serve, serve);
  for (const std::string& reply : take_results<std::string>()) CHECK(reply == "job done");
}

}  // namespace doze::test
