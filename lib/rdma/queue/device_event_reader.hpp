#pragma once

#include "rdma/queue/completion_poller.hpp"

namespace doze::detail::verbs {

class device_event_listener {
 public:
  /// Called with the poller's lock held.
  virtual void on_device_event(const rdma::device_event& event) = 0;

 protected:
  ~device_event_listener() = default;
};

/// Delivers a device's asynchronous events to one poller. It requires exclusive access.
///
/// A device context has one descriptor, however many schedulers use it. The reader that takes an
/// event therefore copies it to the queue of every reader of that context.
class device_event_reader final : event_reader {
 public:
  static std::shared_ptr<device_event_reader> get_instance(completion_poller& owner,
                                                           ibv_context* context);

  device_event_reader(completion_poller& owner, ibv_context* context);
  ~device_event_reader();

  void add_listener(device_event_listener& listener);
  void remove_listener(device_event_listener& listener) noexcept { listeners_.erase(&listener); }

 private:
  struct registry;

  void read_events(bool is_readable) override;
  void broadcast_events();
  void deliver_events();

  ibv_context* context_;
  std::unordered_set<device_event_listener*> listeners_;
  std::vector<rdma::device_event> queued_events_;  // Guarded by the registry's mutex.
  std::atomic<bool> has_queued_events_ = false;
};

}  // namespace doze::detail::verbs
