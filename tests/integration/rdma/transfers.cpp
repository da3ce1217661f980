// Each kind of work request, and queueing when there are many.
#include <deque>

#include "rdma/fixture.hpp"
#include "rdma/provider_hooks.hpp"

namespace doze::test {
namespace {

TEST_CASE_FIXTURE(connected_fixture, "messages of every size arrive intact, in both directions") {
  CHECK(client.flow_controlled() == device.is_iwarp());
  const rdma::memory_region source{device, 1 << 20};
  const rdma::memory_region destination{device, 1 << 20};
  for (const unsigned size :
       {0U, 1U, 56U, 57U, 64U, 65U, 4096U, 16384U, 16385U, 64000U, 64001U, 1U << 20U}) {
    for (const bool client_sends : {false, true}) {
      CAPTURE(size);
      const std::size_t seed = size + (client_sends ? 1 : 0);
      fill_pattern(source.bytes().first(size), seed);
      operation_result sent;
      operation_result received;
      (client_sends ? server : client).async_receive(destination, received.get_handler());
      (client_sends ? client : server).async_send(source.slice(0, size), sent.get_handler());
      run_until_done(io);
      check_completed(sent);
      check_completed(received);
      CHECK(received.message.size == size);
      CHECK(!received.message.immediate);
      CHECK(matches_pattern(destination.bytes().first(size), seed));
    }
  }
}

TEST_CASE("no send is lost before its receive is initiated, at any queue depth") {
  constexpr std::size_t message_count = 150;
  constexpr std::size_t stride = 256;
  const rdma::connection_options minimal_options{
      .send_depth = 1, .receive_depth = 1, .staging_slots = 1, .staging_slot_size = 100};
  const rdma::connection_options uneven_options{
      .send_depth = 5, .receive_depth = 50, .staging_slots = 5, .staging_slot_size = 64};
  for (const rdma::connection_options& options :
       {rdma::connection_options{}, minimal_options, uneven_options}) {
    asio::io_context io;
    connection_pair pair{io, options};
    const rdma::memory_region source{get_test_device(), message_count * stride};
    const std::array destination{rdma::memory_region{get_test_device(), message_count * stride},
                                 rdma::memory_region{get_test_device(), message_count * stride}};
    std::deque<operation_result> results;
    for (std::size_t n = 0; n < message_count; ++n) {
      fill_pattern(source.bytes().subspan(n * stride, n), n);
      pair.client.async_send(source.slice(n * stride, n), results.emplace_back().get_handler());
      pair.server.async_send(source.slice(n * stride, n), results.emplace_back().get_handler());
    }
    run_briefly(io);
    for (std::size_t n = 0; n < message_count; ++n) {
      pair.client.async_receive(destination[0].slice(n * stride, n),
                                results.emplace_back().get_handler());
      pair.server.async_receive(destination[1].slice(n * stride, n),
                                results.emplace_back().get_handler());
    }
    run_until_done(io);
    CHECK(std::ranges::all_of(results, &operation_result::has_succeeded));
    CHECK(std::ranges::equal(source.bytes(), destination[0].bytes()));
    CHECK(std::ranges::equal(source.bytes(), destination[1].bytes()));
  }
}

TEST_CASE_FIXTURE(connected_fixture, "write and read need no operation at the peer") {
  for (const std::size_t size : {0U, 8U, 2000U}) {
    fill_pattern(local_region.bytes().first(size), size);
    operation_result written;
    operation_result read;
    client.async_write(local_region.slice(0, size), remote_region.remote().slice(100),
                       written.get_handler());
    client.async_read(local_region.slice(2048, size), remote_region.remote().slice(100),
                      read.get_handler());
    run_until_done(io);
    check_completed(written);
    check_completed(read);
    CHECK(matches_pattern(remote_region.bytes().subspan(100, size), size));
    CHECK(matches_pattern(local_region.bytes().subspan(2048, size), size));
  }
}

TEST_CASE_FIXTURE(connected_fixture, "reads and writes beyond send_depth wait for free slots") {
  fill_pattern(remote_region.bytes().first(1000), 5);
  std::deque<operation_result> results;
  for (std::size_t n = 0; n < 1000; ++n) {
    client.async_read(local_region.slice(n, 1), remote_region.remote().slice(n),
                      results.emplace_back().get_handler());
    if (n % 4 == 0)
      client.async_write({}, remote_region.remote(), results.emplace_back().get_handler());
  }
  run_until_done(io);
  CHECK(std::ranges::all_of(results, &operation_result::has_succeeded));
  CHECK(matches_pattern(local_region.bytes().first(1000), 5));
}

TEST_CASE_FIXTURE(connected_fixture, "write with immediate data") {
  fill_pattern(local_region.bytes(), 3);
  operation_result written;
  operation_result notified;
  client.async_write_with_immediate(local_region, remote_region.remote(), 0x01020304,
                                    written.get_handler());
  if (device.supports_immediate_data()) server.async_receive({}, notified.get_handler());
  run_until_done(io);
  if (!device.supports_immediate_data()) return check_completed(written, errc::unsupported);
  check_completed(written);
  check_completed(notified);
  CHECK(notified.message.immediate == 0x01020304);
  CHECK(notified.message.size == local_region.size());
  CHECK(matches_pattern(remote_region.bytes(), 3));
}

TEST_CASE_FIXTURE(connected_fixture, "atomics return the previous value") {
  const rdma::remote_buffer word = remote_region.remote().slice(16);
  std::array<operation_result, 5> results;
  client.async_fetch_and_add(word, 5, results[0].get_handler());
  client.async_compare_and_swap(word, 4, 100, results[1].get_handler());
  client.async_compare_and_swap(word, 5, 1ULL << 40U, results[2].get_handler());
  client.async_fetch_and_add(word, 1, results[3].get_handler());
  client.async_fetch_and_add(word.slice(1), 1, results[4].get_handler());
  run_until_done(io);
  CHECK(client.is_connected());
  if (!device.supports_atomics()) {
    for (const operation_result& item : results) check_completed(item, errc::unsupported);
    return;
  }
  const std::array<std::uint64_t, 4> expected{0, 5, 5, 1ULL << 40U};
  for (std::size_t n = 0; n < expected.size(); ++n) {
    check_completed(results.at(n));
    CHECK(results.at(n).value == expected.at(n));
  }
  check_completed(results[4], errc::misaligned);
}

TEST_CASE_FIXTURE(connected_fixture,
                  "a receive completes if the poll for a write finds its completion") {
  operation_result read;
  operation_result sent;
  operation_result written;
  client.async_receive(local_region.slice(0, 8), read.get_handler());
  {
    const auto hook = hide_completions(client);
    server.async_send(remote_region.slice(0, 8), sent.get_handler());
    wait_for_arrival(io, server, remote_region);
  }
  client.async_write(local_region.slice(8, 8), remote_region.remote().slice(8),
                     written.get_handler());
  run_until_done(io);
  for (const operation_result* item : {&read, &sent, &written}) check_completed(*item);
  CHECK(get_counters(io.get_executor()).wakeups.timer == 0);
}

TEST_CASE_FIXTURE(connected_fixture, "const and mutable borrowed memory") {
  const std::vector<std::byte> source = make_pattern(100, 9);
  std::vector<std::byte> target(100);
  const rdma::memory_region const_region{device, std::span{source}};
  const rdma::memory_region mutable_region{device, std::span{target}};
  std::array<operation_result, 3> results;
  server.async_receive(mutable_region.slice(std::span{target}), results[0].get_handler());
  client.async_send(const_region, results[1].get_handler());
  client.async_receive(const_region, results[2].get_handler());
  run_until_done(io);
  check_completed(results[0]);
  check_completed(results[1]);
  check_completed(results[2], errc::read_only_buffer);
  CHECK(target == source);
}

}  // namespace
}  // namespace doze::test
