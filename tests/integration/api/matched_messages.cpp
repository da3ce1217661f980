// A matched message may be received through a communicator other than the one that was probed.
#include "mpi/fixture.hpp"

namespace doze::test {
namespace {

struct matched_message_fixture : mpi_fixture {
  /// Receives `message` through MPI_COMM_SELF, in which rank 1 does not exist.
  void receive_through_self(mpi::matched_message message) {
    const mpi::communicator self{io.get_executor(), MPI_COMM_SELF};
    std::vector<int> received(payload.size());
    const auto status =
        run_for_result<mpi::status>(io, self.async_receive(received, std::move(message), deferred));
    CHECK(status.source() == peer);
    CHECK(received == payload);
  }

  // Larger than the eager limit, so that the receive needs the sender's participation.
  std::vector<int> payload = make_sequence(1 << 18);
};

}  // namespace

TEST_CASE_FIXTURE(matched_message_fixture,
                  "a matched message keeps the communicator of its probe") {
  if (rank == 1) {
    CHECK(!run_for_error(io, world.async_send(payload, 0, tag{4}, deferred)));
    return;
  }
  receive_through_self(
      run_for_result<mpi::matched_message>(io, world.async_matched_probe(1, tag{4}, deferred)));
}

TEST_CASE_FIXTURE(matched_message_fixture, "a message from the application's probe is received") {
  if (rank == 1) {
    CHECK(!run_for_error(io, world.async_send(payload, 0, tag{4}, deferred)));
    return;
  }
  MPI_Message handle = MPI_MESSAGE_NULL;
  MPI_Status status{};
  MPI_Mprobe(1, 4, native_comm, &handle, &status);
  receive_through_self({handle, mpi::status{status}});
}

}  // namespace doze::test
