// Invalid arguments and states produce errors that name the operation, the parameter and its value.
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <format>

#include "rdma/fixture.hpp"

namespace doze::test {
namespace {

TEST_CASE("a machine without a device" * doctest::test_suite("no device")) {
  if (!rdma::device::all().empty()) return;  // A device exists, but has no address.
  asio::io_context io;
  const rdma::endpoint loopback{asio::ip::address_v4::loopback(), 7471};
  CHECK(get_thrown_error([] { rdma::device{"rxe0"}; }) == errc::no_device);
  CHECK(get_thrown_error([&] { rdma::acceptor(io.get_executor(), loopback); }) == errc::no_device);
  rdma::connection client{io.get_executor()};
  operation_result connected;
  client.async_connect(loopback, connected.get_handler());
  run_until_done(io);
  check_completed(connected, errc::no_device);
}

TEST_CASE("an unknown device") {
  const rdma::device known_device = get_test_device();
  CHECK(rdma::device{known_device.name()} == known_device);
  CHECK(std::ranges::count(rdma::device::all(), known_device) == 1);
  CHECK(get_thrown_error([] { rdma::device{"nonesuch"}; }) == errc::no_device);
  CHECK_THROWS_WITH(rdma::device{"nonesuch"},
                    doctest::Contains(known_device.native_handle()->device->name));
}

// Drops CAP_IPC_LOCK, which overrides the limit. A test that calls it needs its own process.
void limit_locked_memory(rlim_t bytes) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{};
  REQUIRE(syscall(SYS_capget, &header, capabilities.data()) == 0);
  capabilities[0].effective &= ~(1U << unsigned{CAP_IPC_LOCK});
  REQUIRE(syscall(SYS_capset, &header, capabilities.data()) == 0);
  const rlimit limit{bytes, bytes};
  REQUIRE(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
}

TEST_CASE("under a low limit: regions" * doctest::skip()) {
  limit_locked_memory(65536);
  const rdma::device device = get_test_device();
  CHECK(get_thrown_error([&] { rdma::memory_region(device, 1 << 20); }) ==
        errc::locked_memory_limit);
  CHECK_THROWS_WITH(rdma::memory_region(device, 1 << 20), doctest::Contains("limit of 65536"));
}

TEST_CASE("under a low limit: connections" * doctest::skip()) {
  limit_locked_memory(2 << 20);  // Two connections fit only with the smaller staging slots.
  asio::io_context io;
  connection_pair pair{io};
  if (pair.server.flow_controlled()) return;

  const rdma::memory_region large{get_test_device(), 3 << 19};
  asio::cancellation_signal signal;
  std::array<operation_result, 3> results;
  pair.server.async_receive(large,
                            asio::bind_cancellation_slot(signal.slot(), results[0].get_handler()));
  pair.server.async_receive(large, results[1].get_handler());
  pair.client.async_send({}, results[2].get_handler());
  run_until_done(io);
  check_completed(results[0], errc::locked_memory_limit);
  check_completed(results[1]);
  check_completed(results[2]);
}

TEST_CASE("the locked-memory limit") {
  for (const std::string variant : {"regions", "connections"}) {
    const std::string filter = "--test-case=under a low limit: " + variant;
    CHECK(child_process{{"/proc/self/exe", "--no-skip", filter}}.wait() == 0);
  }
}

TEST_CASE_FIXTURE(connected_fixture, "an invalid buffer fails only its own operation") {
  const auto check_send_error = [&](rdma::buffer data, error_code expected) {
    operation_result sent;
    client.async_send(std::move(data), sent.get_handler());
    CHECK(sent.call_count == 0);
    run_until_done(io);
    check_completed(sent, expected);
  };
  const std::array<std::byte, 8> unregistered{};
  check_send_error(rdma::memory_region{}, errc::unregistered_buffer);
  check_send_error(rdma::memory_region{}.slice(unregistered), errc::unregistered_buffer);
  check_send_error(local_region.slice(unregistered), errc::out_of_range);
  check_send_error(local_region.slice(4090, 7), errc::out_of_range);
  check_send_error(local_region.slice(4097, 0), errc::out_of_range);
  check_send_error(local_region.slice(8, SIZE_MAX), errc::out_of_range);
  for (const rdma::device& other : rdma::device::all()) {
    if (other != device) check_send_error(rdma::memory_region{other, 8}, errc::unregistered_buffer);
  }
  operation_result written;
  operation_result read;
  client.async_write(local_region, remote_region.remote().slice(1), written.get_handler());
  client.async_read(local_region.slice(0, 1), remote_region.remote().slice(5000),
                    read.get_handler());
  run_until_done(io);
  check_completed(written, errc::out_of_range);
  check_completed(read, errc::out_of_range);
  CHECK(client.is_connected());
  CHECK(get_thrown_error([&] { rdma::memory_region(device, 0); }) == errc::out_of_range);
  CHECK(get_thrown_error([&] {
          rdma::memory_region(device, unregistered, rdma::access::remote_write);
        }) == errc::read_only_buffer);
}

TEST_CASE_FIXTURE(connected_fixture, "an invalid key or permission fails the access") {
  rdma::remote_buffer invalid_remote = remote_region.remote();
  invalid_remote.key ^= 0x5500;
  operation_result accessed;
  operation_result unrelated;
  client.async_receive(local_region, unrelated.get_handler());
  SUBCASE("write") { client.async_write(local_region, invalid_remote, accessed.get_handler()); }
  SUBCASE("read") { client.async_read(local_region, invalid_remote, accessed.get_handler()); }
  SUBCASE("no permission") {
    client.async_write(remote_region, local_region.remote(), accessed.get_handler());
  }
  run_until_done(io);
  check_completed(accessed, device.is_iwarp() ? errc::access_failed
                                              : rdma::make_error_code(IBV_WC_REM_ACCESS_ERR));
  CHECK(accessed.error.message().find("bad key") != std::string::npos);
  check_completed(unrelated, device.is_iwarp() ? errc::disconnected : errc::broken);
}

TEST_CASE_FIXTURE(connected_fixture, "a message that is too long for its receive") {
  operation_result received;
  server.async_receive(remote_region.slice(0, 100), received.get_handler());
  fill_pattern(local_region.bytes(), 1);
  client.async_send(local_region, asio::detached);
  run_until_done(io);
  CHECK(received.call_count == 1);
  CHECK(remote_region.bytes()[100] == std::byte{});
  if (server.flow_controlled()) {
    check_completed(received, errc::message_too_long);
    CHECK(received.message.size == 100);
    CHECK(server.is_connected());
  } else {
    CHECK(received.error.category() == rdma::completion_category());
  }
}

TEST_CASE_FIXTURE(connected_fixture, "operations in an invalid state fail") {
  rdma::connection unconnected{io.get_executor()};
  rdma::acceptor acceptor{io.get_executor(), make_endpoint()};
  std::array<operation_result, 4> results;
  unconnected.async_send(local_region, results[0].get_handler());
  unconnected.async_accept(results[1].get_handler());
  client.async_connect(acceptor.local_endpoint(), results[2].get_handler());
  const std::vector<std::byte> oversized_data(256);
  unconnected.async_connect(acceptor.local_endpoint(), oversized_data, results[3].get_handler());
  run_until_done(io);
  check_completed(results[0], errc::not_connected);
  check_completed(results[1], errc::wrong_state);
  check_completed(results[2], errc::wrong_state);
  check_completed(results[3], errc::private_data_too_long);
  CHECK(get_thrown_error([&] { client.reject(); }) == errc::wrong_state);
  CHECK(get_thrown_error([&] { rdma::acceptor(io.get_executor(), acceptor.local_endpoint()); }) ==
        boost::system::errc::address_in_use);
  CHECK_THROWS_WITH(rdma::connection(io.get_executor(), {.send_depth = 0}),
                    doctest::Contains("send_depth"));

  operation_result moved_from;
  unconnected = std::move(client);
  client.async_send(local_region, moved_from.get_handler());
  run_until_done(io);
  check_completed(moved_from, errc::wrong_state);
}

TEST_CASE_FIXTURE(connected_fixture, "errors name the operation, the parameter and its value") {
  rdma::acceptor acceptor{io.get_executor(), make_endpoint()};
  const rdma::endpoint endpoint = acceptor.local_endpoint();
  acceptor.close();
  rdma::connection unconnected{io.get_executor()};
  std::array<operation_result, 4> results;
  server.async_accept(results[0].get_handler());
  client.async_send(local_region.slice(4090, 7), results[1].get_handler());
  client.async_write(local_region, remote_region.remote().slice(1), results[2].get_handler());
  unconnected.async_connect(endpoint, results[3].get_handler());
  run_until_done(io);
  CHECK(results[0].error.message() ==
        "async_accept: connection state is 'established', expected 'requested'");
  CHECK(results[1].error.message() ==
        "async_send: buffer (offset 4090, size 7) is outside its region (size 4096)");
  CHECK(results[2].error.message() ==
        "async_write: transfer size 4096 exceeds remote buffer size 4095");
  check_completed(results[3], errc::refused);
  CHECK(results[3].error.message().starts_with(
      std::format("async_connect: peer {}:{}: ", get_test_address(), endpoint.port())));
  CHECK_THROWS_WITH(client.reject(),
                    doctest::Contains("reject: connection state is 'established'"));
  CHECK_THROWS_WITH(rdma::acceptor(io.get_executor(), endpoint, {.linger_timeout = -1ms}),
                    doctest::Contains("acceptor: connection_options::linger_timeout is -1"));
}

TEST_CASE("completion statuses have their own category") {
  CHECK(!rdma::make_error_code(IBV_WC_SUCCESS));
  const error_code flushed = rdma::make_error_code(IBV_WC_WR_FLUSH_ERR);
  CHECK(flushed.category().name() == std::string{"doze.rdma.completion"});
  CHECK(flushed.message() == ibv_wc_status_str(IBV_WC_WR_FLUSH_ERR));
}

}  // namespace
}  // namespace doze::test
