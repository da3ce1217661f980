// The implementations that the benchmark compares. Each runs one side of the same exchange.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace doze::bench {

/// In each round the client sends `window_size` messages, and the server sends one reply. A window
/// of 1 is a ping-pong, whose reply is as long as the message. Otherwise the reply has 8 bytes.
struct exchange_parameters {
  std::size_t message_size = 8;
  int window_size = 1;
  int round_count = 0;

  [[nodiscard]] std::size_t get_reply_size() const noexcept {
    return window_size == 1 ? message_size : 8;
  }
};

/// The role of one process, and the callbacks through which it is measured.
struct peer_context {
  std::string address;
  bool is_client = false;
  /// Initially the parameters' round_count. The client may lower it before it starts a round.
  const std::atomic<int>& round_limit;
  std::function<void(std::uint16_t)> publish_port;
  std::function<std::uint16_t()> wait_for_port;
  /// Called before each round, and once after the last.
  std::function<void(int round)> on_round;
  /// Called on the server when all messages of a round have arrived.
  std::function<void()> on_arrival;
  /// Called after the last round, while the connection is still open.
  std::function<void()> on_finished;
};

/// `variant` is one of:
///   busy_poll          verbs code that polls continuously
///   blocking           verbs code that blocks in ibv_get_cq_event
///   completion_queue   the same verbs code, which waits through rdma::completion_queue
///   connection         rdma::connection with the default options
///   cancellable        rdma::connection whose receives have a cancellation slot
///   no_flow_control    rdma::connection with flow_control = false, which affects only iWARP
///   small_slots        rdma::connection with staging slots of 16 KiB, which affects only iWARP
/// The suffix "+spin" or "+sleep" selects that wait policy.
void run_variant(std::string_view variant, const exchange_parameters& parameters,
                 const peer_context& context);

/// Keeps 64 writes of 8 bytes in flight within one process, so that the scheduler is never idle.
void run_saturated_writes(const std::string& address, int completion_count);

}  // namespace doze::bench
