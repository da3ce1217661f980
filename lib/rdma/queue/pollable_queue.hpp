#pragma once

#include "scheduler/event_source.hpp"

namespace doze::detail::verbs {

/// The interface through which the poller and a completion channel drive a completion queue. They
/// call it with the poller's lock held.
class pollable_queue {
 public:
  pollable_queue(const pollable_queue&) = delete;
  pollable_queue& operator=(const pollable_queue&) = delete;

  [[nodiscard]] bool is_solicited_only() const noexcept { return is_solicited_only_; }
  [[nodiscard]] virtual bool has_pending_operations() const noexcept = 0;

  /// Processes one batch of entries, calling ibv_poll_cq at most `max_attempts` times. Returns
  /// whether there were any.
  virtual bool poll(unsigned max_attempts) = 0;

  /// Requests a completion event for the next entry.
  virtual wake_guarantee arm() noexcept = 0;

  /// Called for each completion event that the channel reads for this queue.
  virtual void on_completion_event() noexcept = 0;

 protected:
  pollable_queue() = default;
  ~pollable_queue() = default;

  bool is_solicited_only_ = false;

 private:
  friend class completion_poller;

  bool is_hot_ = false;
};

}  // namespace doze::detail::verbs
