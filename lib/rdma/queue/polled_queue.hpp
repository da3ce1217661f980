#pragma once

#include <climits>

#include "rdma/queue/channel.hpp"
#include "rdma/queue/device_event_reader.hpp"

namespace doze::detail::verbs {

/// An `ibv_cq` that is registered with a poller, its channel and its device's events. It arms the
/// queue and acknowledges its events; a derived class consumes the entries.
/// Construction and destruction need exclusive access.
class polled_queue : public pollable_queue, device_event_listener {
 public:
  [[nodiscard]] ibv_cq* native_handle() const noexcept { return native_; }

 protected:
  /// Borrows the application's queue.
  polled_queue(completion_poller& owner, ibv_cq* native, const rdma::queue_options& options);
  /// Creates a queue on `event_channel`.
  polled_queue(completion_poller& owner, std::shared_ptr<channel> event_channel, int capacity,
               const rdma::queue_options& options);
  ~polled_queue();

  /// Shares ownership of a queue that this object created, and of its channel.
  [[nodiscard]] std::shared_ptr<ibv_cq> share_native() const noexcept { return owned_native_; }

  /// Calls ibv_poll_cq until it returns nonzero, at most `max_attempts` times.
  [[nodiscard]] int read_entries(std::span<ibv_wc> entries, unsigned max_attempts) const noexcept {
    const auto capacity = static_cast<int>(std::min<std::size_t>(entries.size(), INT_MAX));
    int count = 0;
    for (; count == 0 && max_attempts != 0; --max_attempts) {
      count = ibv_poll_cq(native_, capacity, entries.data());
    }
    return count;
  }

  /// Called when the queue or its device has failed permanently.
  virtual void on_failure(error_code cause) = 0;
  void on_device_event(const rdma::device_event& event) override;

  completion_poller& poller_;

 private:
  wake_guarantee arm() noexcept final;
  void on_completion_event() noexcept final;

  void register_queue(const rdma::queue_options& options);
  void unregister_queue() noexcept;

  std::shared_ptr<channel> channel_;
  std::shared_ptr<device_event_reader> device_events_;
  std::shared_ptr<ibv_cq> owned_native_;
  ibv_cq* native_;
  unsigned unacknowledged_event_count_ = 0;
  wake_guarantee armed_guarantee_ = wake_guarantee::reliable;
  bool is_armed_ = false;  // Stays set until the completion event has been read.
};

}  // namespace doze::detail::verbs
