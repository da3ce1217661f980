#pragma once

#include <unordered_map>

#include "rdma/queue/completion_poller.hpp"

namespace doze::detail::verbs {

/// Holds a channel's native handle. As the first base class, it closes the descriptor only after
/// event_reader has removed it from epoll.
struct channel_handle {
  std::shared_ptr<ibv_comp_channel> native;
};

/// A completion channel, which dispatches each event to its queue. It requires exclusive access.
class channel final : channel_handle, event_reader {
 public:
  static std::shared_ptr<channel> create(completion_poller& owner, ibv_context* context);
  static std::shared_ptr<channel> borrow(completion_poller& owner, ibv_comp_channel* handle);

  channel(completion_poller& owner, std::shared_ptr<ibv_comp_channel> handle);
  ~channel();

  /// If doze created the channel, a copy keeps it open for a queue that outlives the poller.
  [[nodiscard]] const std::shared_ptr<ibv_comp_channel>& get_native() const noexcept {
    return native;
  }

  /// Throws system_error (errc::in_use) if `native_queue` is already registered.
  void add_queue(ibv_cq* native_queue, pollable_queue& queue);
  void remove_queue(ibv_cq* native_queue, pollable_queue& queue) noexcept;

 private:
  void read_events(bool is_readable) override;
  void prepare_sleep() override;
  void drain_events();

  nonblocking_guard nonblocking_;
  std::unordered_map<ibv_cq*, pollable_queue*> queues_;
  bool has_unread_event_ = false;
};

}  // namespace doze::detail::verbs
