// Total cancellation may abort an operation only if the operation has had no side effects.
#include "mpi/fixture.hpp"

namespace doze::test {
namespace {

struct cancellation_fixture : mpi_fixture {
  /// Returns a completion handler that stores its error code in `result`.
  auto make_handler() {
    result = asio::error::would_block;
    return asio::bind_cancellation_slot(signal.slot(),
                                        [this](error_code error, auto&&...) { result = error; });
  }

  /// Emits total cancellation, and checks that it aborts the pending operation.
  void check_aborted() {
    signal.emit(asio::cancellation_type::total);
    run_until_done(io);
    CHECK(result == asio::error::operation_aborted);
  }

  asio::cancellation_signal signal;
  error_code result;
  int received = -1;
};

}  // namespace

TEST_CASE_FIXTURE(cancellation_fixture, "total cancellation does not abort a send-receive") {
  if (rank == 0) {
    world.async_send_receive(10, 1, tag{0}, received, 1, tag{0}, make_handler());
    signal.emit(asio::cancellation_type::total);
  }
  wait_at_barrier();  // Rank 1 sends only after the signal.
  if (rank == 1) world.async_send_receive(11, 0, tag{0}, received, 0, tag{0}, make_handler());
  run_until_done(io);
  CHECK(result == error_code{});
  CHECK(received == 10 + peer);
}

TEST_CASE_FIXTURE(cancellation_fixture, "partial cancellation of a send-receive still sends") {
  world.async_send_receive(10 + rank, peer, tag{1}, received, peer, tag{2}, make_handler());
  signal.emit(asio::cancellation_type::partial);
  world.async_receive(received, peer, tag{1}, expect_success);
  run_until_done(io);
  CHECK(result == asio::error::operation_aborted);
  CHECK(received == 10 + peer);
}

TEST_CASE_FIXTURE(cancellation_fixture, "total cancellation does not abandon an owned send") {
  world.async_send_synchronous(10 + rank, peer, tag{0}, make_handler());
  signal.emit(asio::cancellation_type::total);
  wait_at_barrier();
  world.async_receive(received, peer, tag{0}, expect_success);
  run_until_done(io);
  CHECK(result == error_code{});
}

TEST_CASE_FIXTURE(cancellation_fixture,
                  "total cancellation aborts operations without side effects") {
  world.async_receive(received, peer, tag{0}, make_handler());
  check_aborted();
  world.async_send_receive(1, mpi::proc_null, tag{0}, received, peer, tag{0}, make_handler());
  check_aborted();
  world.async_matched_probe(peer, tag{0}, make_handler());
  check_aborted();
  world.async_receive_message<int>(peer, tag{0}, 4, make_handler());
  check_aborted();
  const auto request = mpi::persistent_request::receive(world, received, peer, tag{0});
  request.async_start(make_handler());
  check_aborted();
  CHECK(received == -1);
}

}  // namespace doze::test
