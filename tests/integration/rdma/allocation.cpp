// Heap allocations of transfers.
#include "rdma/fixture.hpp"
#include "support/count_new.hpp"

namespace doze::test {
namespace {

TEST_CASE_FIXTURE(connected_fixture, "transfers do not allocate in the steady state") {
  int success_count = 0;
  const auto count_success = [&](error_code error, auto...) { success_count += error ? 0 : 1; };
  std::array<asio::cancellation_signal, 64> signals;
  std::size_t initial_call_count = 0;
  for (int round = 0; round < 6; ++round) {
    if (round == 2) initial_call_count = operator_new_call_count;
    for (asio::cancellation_signal& signal : signals) {
      server.async_receive(remote_region.slice(0, 8), count_success);
      client.async_send(local_region.slice(0, 8), count_success);
      client.async_receive(local_region.slice(16, 8),
                           asio::bind_cancellation_slot(signal.slot(), count_success));
      server.async_send(remote_region.slice(16, 8), count_success);
      client.async_write(local_region.slice(8, 8), remote_region.remote().slice(8), count_success);
    }
    run_until_done(io);
  }
  CHECK(operator_new_call_count - initial_call_count <= 4);  // The operation pool may grow.
  CHECK(success_count == 6 * 64 * 5);
}

}  // namespace
}  // namespace doze::test
