// The error messages of point-to-point operations and persistent requests.
#include "expect_error.hpp"

namespace doze::test {

TEST_CASE_FIXTURE(api_fixture, "an invalid point-to-point argument is named with its value") {
  using enum mpi::error;
  int value = 0;
  world.async_send(
      value, 7, tag{0},
      expect_error(invalid_rank, "async_send: destination 7 is outside the communicator (size 2)"));
  world.async_send(value, peer, tag{-5},
                   expect_error(invalid_tag, "async_send: send tag -5 is outside the range 0 to "));
  world.async_send_synchronous(
      mpi::buffer(&value, -3, MPI_INT), peer, tag{0},
      expect_error(invalid_count, "async_send_synchronous: send buffer count -3 is outside"));
  world.async_receive(mpi::buffer(&value, 1, MPI_DATATYPE_NULL), peer, tag{0},
                      expect_error(invalid_datatype,
                                   "async_receive: receive buffer datatype is MPI_DATATYPE_NULL"));
  world.async_send_receive(value, 5, tag{0}, value, peer, tag{0},
                           expect_error(invalid_rank, "async_send_receive: destination 5 is"));
  world.async_send_receive(value, peer, tag{0}, value, 6, tag{0},
                           expect_error(invalid_rank, "async_send_receive: source 6 is"));
  world.async_probe(2, tag{0}, expect_error(invalid_rank, "async_probe: source 2 is outside"));
  world.async_matched_probe(peer, tag{-9},
                            expect_error(invalid_tag, "async_matched_probe: receive tag -9 is"));
  world.async_receive(
      value, mpi::matched_message{},
      expect_error(mpi::error{MPI_ERR_ARG}, "async_receive: the matched_message is empty"));
  run_expected_errors();
  check_throws([&] { mpi::communicator{io.get_executor(), MPI_COMM_NULL}; }, invalid_communicator,
               "communicator: the communicator handle is MPI_COMM_NULL");
}

TEST_CASE_FIXTURE(api_fixture, "a message that does not fit is reported with both sizes") {
  using enum mpi::error;
  const std::array<char, 10> payload{};
  for (int index = 0; index < 4; ++index)
    world.async_send(payload, peer, tag{index}, expect_success);
  int value = 0;
  world.async_receive(
      value, peer, tag{0},
      expect_error(truncated,
                   "async_receive: the message is longer than the receive buffer (4 bytes)"));
  world.async_receive_message<char>(
      peer, tag{1}, 8,
      expect_error(message_too_large,
                   "async_receive_message: the message (10 bytes) exceeds most_bytes (8)"));
  world.async_receive_message<int>(peer, tag{2}, 100,
                                   expect_error(invalid_datatype,
                                                "async_receive_message: the message (10 bytes) is "
                                                "not a whole number of elements (size 4)"));
  run_expected_errors();

  std::array<char, 10> received{};
  const auto status =
      run_for_result<mpi::status>(io, world.async_receive(received, peer, tag{3}, deferred));
  check_throws(
      [&] { static_cast<void>(status.count<int>()); }, invalid_count,
      "status::count: the message (10 bytes) is not a whole number of elements of MPI_INT");
}

TEST_CASE_FIXTURE(api_fixture, "an invalid argument of a persistent request is named") {
  using enum mpi::error;
  using request = mpi::persistent_request;
  std::array<int, 5> values{};
  check_throws([&] { request::send(world, values, 7, tag{0}); }, invalid_rank,
               "persistent_request::send: destination 7 is outside the communicator (size 2)");
  check_throws([&] { request::send(world, values, -77, tag{0}); }, invalid_rank,
               "persistent_request::send: destination -77 is");
  check_throws([&] { request::receive(world, values, peer, tag{-4}); }, invalid_tag,
               "persistent_request::receive: receive tag -4 is");
  const auto create_partitioned = [&] {
    request::partitioned_send(world, values, 2, peer, tag{0});
  };
  const request receive = request::receive(world, values, peer, tag{3});
#if MPI_VERSION >= 4
  check_throws(create_partitioned, size_mismatch,
               "persistent_request::partitioned_send: buffer count 5 does not divide into 2 equal");
  check_throws([&] { receive.ready(0); }, mpi::error{MPI_ERR_ARG},
               "persistent_request::ready: partition 0 is outside the request (0 send partitions)");
#else
  check_throws(create_partitioned, unsupported,
               "persistent_request::partitioned_send: this MPI library lacks the call");
#endif

  receive.async_start(expect_success);
  receive.async_start(expect_error(already_started, "async_start: the persistent receive (peer " +
                                                        std::to_string(peer) +
                                                        ", tag 3) is already active"));
  wait_at_barrier();
  world.async_send(1, peer, tag{3}, expect_success);
  run_expected_errors();
}

TEST_CASE_FIXTURE(api_fixture, "a request group names the index of a request that fails") {
  int value = 0;
  mpi::request_group group{world};
  auto request = mpi::persistent_request::receive(world, value, peer, tag{0});
  group.add(std::move(request));
  // NOLINTNEXTLINE(bugprone-use-after-move)
  CHECK_THROWS_WITH(group.add(std::move(request)),
                    "request_group::add: request has been moved from");
  CHECK_THROWS_WITH_AS(group.start(4),
                       "request_group::start: index 4 is outside the group (size 1)",
                       std::out_of_range);
  group.async_wait_next(
      expect_error(mpi::error::nothing_started, "async_wait_next: the group has"));
  group.start();
  group.start();
  group.async_wait_next(
      expect_error(mpi::error::already_started,
                   "request_group::start: the request at index 0 is already active"));
  group.cancel();
  run_expected_errors();
}

}  // namespace doze::test
