// Replaces doze::transport with a fake that has faults. MPI itself is real.
#include <sys/eventfd.h>

#include "mpi/fixture.hpp"
#include "transport/transport.hpp"

namespace {

struct faulty_transport final : doze::detail::transport {
  void begin_arming() noexcept override {
    ++arm_count;
    is_recording = true;
  }
  arm_outcome end_arming(bool /*is_concurrent*/) noexcept override {
    is_recording = false;
    return {result, descriptors};
  }
  [[nodiscard]] std::vector<doze::mpi::wake_mechanism> list_mechanisms() const override {
    return {};
  }

  doze::arm_result result = doze::arm_result::unavailable;
  std::vector<pollfd> descriptors;
  int arm_count = 0;
  bool is_recording = false;
  std::chrono::microseconds recording_cost{};
} fake_transport;

}  // namespace

doze::detail::transport& doze::detail::get_linked_transport() noexcept { return fake_transport; }

int MPI_Request_get_status(MPI_Request request, int* is_complete, MPI_Status* status) {
  const auto end = std::chrono::steady_clock::now() + fake_transport.recording_cost;
  while (fake_transport.is_recording && std::chrono::steady_clock::now() < end) continue;
  return PMPI_Request_get_status(request, is_complete, status);
}

namespace doze::test {

TEST_CASE_FIXTURE(mpi_fixture, "timer polling takes over from a faulty transport") {
  fake_transport = {};
  SUBCASE("an unknown transport, or an unsupported feature") {}
  SUBCASE("arming always reports busy") { fake_transport.result = arm_result::busy; }
  SUBCASE("a descriptor is always readable") {
    fake_transport.result = arm_result::armed;
    fake_transport.descriptors.push_back({eventfd(1, EFD_CLOEXEC), POLLIN, 0});
  }
  int value = 7 * rank;
  if (rank == 1) {
    std::this_thread::sleep_for(300ms);
    MPI_Send(&value, 1, MPI_INT, 0, 0, native_comm);
    return;
  }
  CHECK(!run_for_error(io, world.async_receive(value, 1, tag{0}, deferred)));
  CHECK(value == 7);
  CHECK(get_stats().wakeups.timer > 0);
  CHECK((fake_transport.arm_count > 0 && fake_transport.arm_count < 3000));
}

TEST_CASE_FIXTURE(mpi_fixture,
                  "polls that the transport slows down are not classified as data transfer") {
  fake_transport = {};
  fake_transport.recording_cost = 20us;
  std::vector<int> receive_buffer(1 << 18);
  if (rank == 1) {
    std::this_thread::sleep_for(300ms);
    MPI_Send(make_sequence(8).data(), 8, MPI_INT, 0, 0, native_comm);
    return;
  }
  CHECK(!run_for_error(io, world.async_receive(receive_buffer, 1, tag{0}, deferred)));
  CHECK(receive_buffer[7] == 7);
  CHECK(get_stats().sleeps > 0);
  CHECK(get_stats().tests < 30000);
}

}  // namespace doze::test
