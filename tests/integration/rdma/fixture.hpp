// Fixtures of the RDMA tests. They run on the device that has the address DOZE_TEST_ADDRESS.
#pragma once

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include <doze/rdma.hpp>

#include "rdma/plain_verbs.hpp"
#include "support/conformance.hpp"

namespace doze::test {

using rdma::errc;

inline std::string get_test_address() {
  const char* value = std::getenv("DOZE_TEST_ADDRESS");  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr) {
    throw std::runtime_error{"DOZE_TEST_ADDRESS is not set: use tests/integration/rdma/run"};
  }
  return value;
}

inline rdma::endpoint make_endpoint(unsigned short port = 0) {
  return {asio::ip::make_address(get_test_address()), port};
}

inline rdma::device get_test_device() {
  asio::io_context io;
  return rdma::acceptor{io.get_executor(), make_endpoint()}.get_device();
}

/// Records the invocations of one operation's handler.
struct operation_result {
  [[nodiscard]] auto get_handler() {
    return [this](error_code result_error, auto... results) {
      ++call_count;
      error = result_error;
      (store_result(results), ...);
    };
  }

  void store_result(const rdma::message& result) { message = result; }
  void store_result(const rdma::device_event& result) { event = result; }
  void store_result(std::uint64_t result) { value = result; }

  [[nodiscard]] bool has_succeeded() const { return call_count == 1 && !error; }

  int call_count = 0;
  error_code error;
  rdma::message message;
  rdma::device_event event;
  std::uint64_t value = 0;
};

/// Checks that an operation completed exactly once, with the `expected` error.
inline void check_completed(const operation_result& result, error_code expected = {}) {
  CHECK(result.call_count == 1);
  CHECK_MESSAGE(result.error == expected, "got '", result.error.message(), "', expected '",
                expected.message(), "'");
}

/// Runs `io`, which may have other work, until `predicate` is true.
inline void run_until(asio::io_context& io, const std::function<bool()>& predicate) {
  const auto deadline = std::chrono::steady_clock::now() + hang_timeout;
  for (io.restart(); !predicate();) REQUIRE(io.run_one_until(deadline) == 1);
}

/// Runs two contexts alternately on this thread until `predicate` is true.
inline void run_both_until(asio::io_context& first, asio::io_context& second,
                           const std::function<bool()>& predicate) {
  const auto deadline = std::chrono::steady_clock::now() + hang_timeout;
  while (!predicate()) {
    REQUIRE(std::chrono::steady_clock::now() < deadline);
    first.restart();
    second.restart();
    if (first.poll_one() + second.poll_one() == 0) std::this_thread::sleep_for(200us);
  }
}

/// Gives pending operations the opportunity to complete incorrectly. No test may depend on any
/// progress during this call.
inline void run_briefly(asio::io_context& io) {
  io.restart();
  io.run_for(30ms);
}

/// Runs `io` until the peer's device has processed everything that `connection` has posted. It
/// reads from `readable`, because a read is answered only after all earlier requests.
inline void wait_for_arrival(asio::io_context& io, rdma::connection& connection,
                             const rdma::memory_region& readable) {
  operation_result read;
  connection.async_read(rdma::memory_region{connection.get_device(), 1}, readable.remote(),
                        read.get_handler());
  run_until(io, [&] { return read.call_count == 1; });
  check_completed(read);
}

inline error_code get_thrown_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const system_error& exception) {
    return exception.code();
  }
  return {};
}

inline std::span<const std::byte> to_bytes(std::string_view text) {
  return std::as_bytes(std::span{text});
}

/// Converts private data to text, without the padding that InfiniBand adds.
inline std::string to_text(std::span<const std::byte> bytes) {
  const std::string text{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  return text.substr(0, text.find('\0'));
}

inline std::vector<std::byte> make_pattern(std::size_t size, std::size_t seed) {
  constexpr std::size_t period = 251;  // Prime, so that a misplaced fragment is detected.
  std::vector<std::byte> bytes(size);
  for (std::size_t index = 0; index < std::min(size, period); ++index) {
    bytes[index] = static_cast<std::byte>(seed * 31 + index + 1);
  }
  for (std::size_t offset = period; offset < size; offset *= 2) {
    std::memcpy(&bytes[offset], bytes.data(), std::min(offset, size - offset));
  }
  return bytes;
}

inline void fill_pattern(std::span<std::byte> bytes, std::size_t seed) {
  std::ranges::copy(make_pattern(bytes.size(), seed), bytes.begin());
}

inline bool matches_pattern(std::span<const std::byte> bytes, std::size_t seed) {
  return bytes.empty() ||
         std::memcmp(bytes.data(), make_pattern(bytes.size(), seed).data(), bytes.size()) == 0;
}

/// Runs `io`, which may have other work, until `acceptor` has a request, and returns it.
inline rdma::connection wait_for_request(asio::io_context& io, rdma::acceptor& acceptor) {
  std::optional<rdma::connection> result;
  acceptor.async_next_request([&](error_code error, rdma::connection request) {
    REQUIRE_MESSAGE(!error, error.message());
    result.emplace(std::move(request));
  });
  run_until(io, [&] { return result.has_value(); });
  return std::move(*result);
}

/// Both sides of an established connection.
struct connection_pair {
  explicit connection_pair(asio::io_context& io, const rdma::connection_options& options = {})
      : connection_pair(io, io, options) {}

  connection_pair(asio::io_context& client_io, asio::io_context& server_io,
                  const rdma::connection_options& options)
      : client(client_io.get_executor(), options), server(server_io.get_executor()) {
    rdma::acceptor acceptor{server_io.get_executor(), make_endpoint(), options};
    operation_result connected;
    operation_result accepted;
    client.async_connect(acceptor.local_endpoint(), connected.get_handler());
    acceptor.async_next_request([&](error_code error, rdma::connection request) {
      REQUIRE_MESSAGE(!error, error.message());
      server = std::move(request);
      server.async_accept(accepted.get_handler());
    });
    const auto is_finished = [&] { return connected.call_count + accepted.call_count == 2; };
    &client_io == &server_io ? run_until(client_io, is_finished)
                             : run_both_until(client_io, server_io, is_finished);
    check_completed(connected);
    check_completed(accepted);
  }

  rdma::connection client;
  rdma::connection server;
};

constexpr rdma::access all_remote_access =
    rdma::access::remote_read | rdma::access::remote_write | rdma::access::remote_atomic;

/// An established connection, and a region for each side.
struct connected_fixture {
  asio::io_context io;
  connection_pair pair{io};
  rdma::connection& client = pair.client;
  rdma::connection& server = pair.server;
  rdma::device device = client.get_device();
  rdma::memory_region local_region{device, 4096};
  rdma::memory_region remote_region{device, 4096, all_remote_access};
};

/// Adds receive completions to the caller's completion queue, with plain verbs.
class completion_generator {
 public:
  explicit completion_generator(ibv_cq* target)
      : send_queue_(
            plain::take_ownership<ibv_destroy_cq>(ibv_create_cq(target->context, 16, {}, {}, 0))) {
    sender_.resolve(get_test_address(), receiver_.listen(get_test_address()));
    sender_.create_queue_pair(send_queue_.get(), send_queue_.get(), 8);
    sender_.connect();
    receiver_.wait_for_request();
    receiver_.create_queue_pair(send_queue_.get(), target, 8);
    receiver_.accept();
    sender_.wait_until_established();
    receiver_.wait_until_established();
  }

  /// Sends `count` messages. The `wr_id` of their entries counts from 0.
  void add_entries(int count = 1, unsigned flags = 0) {
    for (; count > 0; --count) {
      receiver_.post_receive(next_id_++, 0, 8);
      sender_.post_send(0, 8, flags);
      wait_for_send_completion();
    }
  }

  /// Blocks until the entries are in the queue. On iWARP, add_entries() can return before that.
  void wait_for_arrival() {
    sender_.post_read(receiver_);
    wait_for_send_completion();
  }

  /// Adds `capacity` + 1 entries. The last send may never complete.
  void overrun_queue(int capacity) {
    add_entries(capacity);
    receiver_.post_receive(next_id_++, 0, 8);
    sender_.post_send(0, 8);
  }

 private:
  void wait_for_send_completion() {
    ibv_wc entry{};
    while (ibv_poll_cq(send_queue_.get(), 1, &entry) == 0) std::this_thread::yield();
    REQUIRE(entry.status == IBV_WC_SUCCESS);
  }

  std::unique_ptr<ibv_cq, plain::deleter<ibv_destroy_cq>> send_queue_;
  plain::endpoint sender_;
  plain::endpoint receiver_;
  std::uint64_t next_id_ = 0;
};

class child_process {
 public:
  explicit child_process(std::vector<std::string> command) {
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](auto& text) { return text.data(); });
    const int error = posix_spawnp(&id_, arguments[0], {}, {}, arguments.data(), environ);
    if (error != 0) throw std::system_error{error, std::generic_category(), command[0]};
  }
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() { kill(); }

  void kill() {
    if (id_ == 0) return;
    ::kill(id_, SIGKILL);
    wait();
  }

  /// Returns the wait status, which is 0 if the process exited successfully.
  int wait() {
    int status = -1;
    waitpid(std::exchange(id_, 0), &status, 0);
    return status;
  }

 private:
  pid_t id_ = 0;
};

}  // namespace doze::test
