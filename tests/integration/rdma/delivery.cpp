// The first message of a connection is not delayed, and the last one is not lost.
#include <dlfcn.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <experimental/scope>

#include "os/system.hpp"
#include "rdma/fixture.hpp"

namespace doze::test {
namespace {

/// If not null, receives the timer of each queue pair that becomes ready to receive.
std::vector<unsigned>* recorded_rnr_timers = nullptr;

}  // namespace
}  // namespace doze::test

// Interposes on the calls of both doze and librdmacm.
extern "C" int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  static const auto original =
      reinterpret_cast<decltype(&ibv_modify_qp)>(dlsym(RTLD_NEXT, "ibv_modify_qp"));
  auto* timers = doze::test::recorded_rnr_timers;
  if (timers != nullptr && (attr_mask & IBV_QP_MIN_RNR_TIMER) != 0 &&
      (attr_mask & IBV_QP_STATE) != 0 && attr->qp_state == IBV_QPS_RTR) {
    timers->push_back(attr->min_rnr_timer);
  }
  return original(qp, attr, attr_mask);
}

namespace doze::test {
namespace {

TEST_CASE("the receiver-not-ready timer is short before the first message can arrive") {
  std::vector<unsigned> timers;
  recorded_rnr_timers = &timers;
  const std::experimental::scope_exit stop_recording{[] { recorded_rnr_timers = nullptr; }};
  asio::io_context io;
  connection_pair pair{io};
  const rdma::memory_region region{get_test_device(), 16};
  // iWARP has no such timer; flow control holds the messages instead. 12 encodes 0.64 ms.
  CHECK(timers == (get_test_device().is_iwarp() ? std::vector<unsigned>{} : std::vector{12U, 12U}));

  std::array<operation_result, 4> results;
  pair.client.async_send(region.slice(0, 8), results[0].get_handler());
  pair.server.async_send(region.slice(0, 8), results[1].get_handler());
  run_briefly(io);
  pair.client.async_receive(region.slice(8, 8), results[2].get_handler());
  pair.server.async_receive(region.slice(8, 8), results[3].get_handler());
  run_until_done(io);
  for (const operation_result& result : results) check_completed(result);
}

/// Whether the test may interrupt the network, so that sent data stays in the TCP buffer. It never
/// does so outside the virtual machine.
bool can_interrupt_network() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  return std::getenv("DOZE_TEST_IN_VM") != nullptr && get_test_device().is_iwarp();
}

void set_loopback_enabled(bool is_enabled) {
  const detail::unique_fd control{socket(AF_INET, SOCK_DGRAM, 0)};
  ifreq request{};
  std::ranges::copy("lo", request.ifr_name);
  request.ifr_flags = is_enabled ? IFF_UP : 0;
  plain::check_result(ioctl(control.get(), SIOCSIFFLAGS, &request), "ioctl(SIOCSIFFLAGS)");
}

/// Returns what `action` writes to the standard error stream.
std::string capture_stderr(const std::function<void()>& action) {
  const detail::unique_fd original{dup(STDERR_FILENO)};
  const detail::unique_fd capture{memfd_create("stderr", 0)};
  dup2(capture.get(), STDERR_FILENO);
  const std::experimental::scope_exit restore{[&] { dup2(original.get(), STDERR_FILENO); }};
  action();
  std::array<char, 1024> text{};
  CHECK(pread(capture.get(), text.data(), text.size() - 1, 0) >= 0);
  return text.data();
}

/// A connection between two contexts, whose client has completed transfers that may be undelivered.
struct undelivered_transfers {
  undelivered_transfers(const rdma::connection_options& options, bool should_interrupt)
      : pair(std::in_place, *client_io, server_io, options),
        server(std::move(pair->server)),
        is_interrupted(should_interrupt && can_interrupt_network()) {
    fill_pattern(source.bytes(), 1);
    // The accepting side can send only after it has received a frame.
    operation_result first_received;
    server.async_receive({}, first_received.get_handler());
    pair->client.async_send({}, asio::detached);
    run_both_until(*client_io, server_io, [&] { return first_received.call_count == 1; });
    // Soft-iWARP can answer an empty read with the length of an earlier one, such as this.
    wait_for_arrival(*client_io, pair->client, written_region);

    server.async_receive(received_region, received.get_handler());
    pair->client.async_receive({}, asio::detached);
    if (is_interrupted) set_loopback_enabled(false);
    // If this arrives at a closed socket, TCP resets the connection and discards the unsent data.
    server.async_send({}, asio::detached);
    std::array<operation_result, 2> results;
    pair->client.async_send(source, results[0].get_handler());
    pair->client.async_write(source, written_region.remote(), results[1].get_handler());
    run_until(*client_io, [&] { return results[0].call_count + results[1].call_count == 2; });
    for (const operation_result& result : results) check_completed(result);
  }
  undelivered_transfers(const undelivered_transfers&) = delete;
  undelivered_transfers& operator=(const undelivered_transfers&) = delete;
  ~undelivered_transfers() { restore_network(); }

  void restore_network() const {
    if (is_interrupted) set_loopback_enabled(true);
  }

  std::optional<asio::io_context> client_io{std::in_place};
  asio::io_context server_io;
  std::optional<connection_pair> pair;
  rdma::connection server;
  const bool is_interrupted;
  rdma::memory_region source{server.get_device(), 1000};
  rdma::memory_region received_region{server.get_device(), 1000};
  rdma::memory_region written_region{server.get_device(), 1000, all_remote_access};
  operation_result received;
};

void check_delivery(bool flow_control, void (*end_connection)(undelivered_transfers&)) {
  undelivered_transfers state{
      {.flow_control = flow_control, .confirm_writes = false, .linger_timeout = hang_timeout},
      true};
  {
    // TCP retransmits 200 ms after the sends, by which time an unprotected socket is closed.
    const std::jthread restorer{[&] { state.restore_network(); }};
    end_connection(state);
  }
  run_until_done(state.server_io);
  check_completed(state.received);
  CHECK(matches_pattern(state.received_region.bytes(), 1));
  CHECK(matches_pattern(state.written_region.bytes(), 1));

  // The peer sees an ordinary disconnect.
  state.server.async_wait_disconnect(asio::detached);
  run_until_done(state.server_io);
  CHECK_MESSAGE(state.server.failure() == errc::disconnected, state.server.failure().message());
}

TEST_CASE("ending a connection loses no successful send or write") {
  SUBCASE("destructor") {
    for (const bool flow_control : {true, false}) {
      CAPTURE(flow_control);
      check_delivery(flow_control, [](undelivered_transfers& state) { state.pair.reset(); });
    }
  }
  SUBCASE("destruction of the io_context") {
    check_delivery(true, [](undelivered_transfers& state) {
      auto client = std::make_shared<rdma::connection>(std::move(state.pair->client));
      state.pair.reset();
      client->async_wait_disconnect([client](error_code) { FAIL("the handler was invoked"); });
      client.reset();  // Only the handler owns the connection now.
      state.client_io.reset();
    });
  }
  SUBCASE("async_disconnect without flow control") {
    check_delivery(false, [](undelivered_transfers& state) {
      state.pair->client.async_disconnect(asio::detached);
      run_until_done(*state.client_io);
    });
  }
}

TEST_CASE("close does not wait for a peer that has disconnected") {
  for (const bool flow_control : {true, false}) {
    CAPTURE(flow_control);
    undelivered_transfers state{
        {.flow_control = flow_control, .confirm_writes = false, .linger_timeout = hang_timeout},
        false};
    state.server.close();  // The client's context does not run, so it has not seen the event.
    CHECK(capture_stderr([&] { state.pair->client.close(); }).empty());
  }
}

TEST_CASE("close reports that linger_timeout has expired") {
  if (!can_interrupt_network()) return;
  undelivered_transfers state{{.confirm_writes = false, .linger_timeout = 10ms}, true};
  const std::string output = capture_stderr([&] {
    state.pair->client.close();
    state.server.close();
  });
  CHECK(output.contains("linger_timeout (10 ms)"));
}

}  // namespace
}  // namespace doze::test
