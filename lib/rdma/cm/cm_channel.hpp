#pragma once

#include <vector>

#include "rdma/queue/completion_poller.hpp"

namespace doze::detail::verbs {

/// A copy of an rdma_cm event. The original has been acknowledged, so its identifier can be
/// destroyed at any time.
struct cm_event {
  rdma_cm_event_type type{};
  int status = 0;
  rdma_cm_id* id = nullptr;
  std::uint8_t responder_resources = 0;
  std::uint8_t initiator_depth = 0;
  std::vector<std::byte> private_data;
};

/// The object that an identifier's `context` points to.
class cm_listener {
 public:
  /// Called with exclusive access.
  virtual void on_cm_event(cm_event& event) = 0;

 protected:
  ~cm_listener() = default;
};

/// Owns the native channel. As the first base class, it closes the descriptor only after
/// event_reader has removed it from epoll.
struct cm_channel_handle {
  unique_cm_event_channel native = create_cm_event_channel();
};

/// The rdma_cm event channel that all identifiers of a poller share. It requires exclusive access.
class cm_channel final : cm_channel_handle, event_reader {
 public:
  static std::shared_ptr<cm_channel> get_instance(completion_poller& owner);

  explicit cm_channel(completion_poller& owner);

  unique_cm_id create_id(cm_listener& listener);

 private:
  void read_events(bool is_readable) override;

  nonblocking_guard nonblocking_;
};

/// Formats an IPv4 or IPv6 socket address as "address:port", for error messages.
std::string format_address(const sockaddr_storage& address);

}  // namespace doze::detail::verbs
