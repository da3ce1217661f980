#pragma once

#include <list>

#include "rdma/queue/queue_pair_state.hpp"

namespace doze::detail::verbs {

/// Buffers that are posted instead of the buffers of cancellable receives.
///
/// Verbs cannot cancel a posted receive. A bounce buffer belongs to no operation: its message is
/// copied to the oldest pending receive, so cancellation neither loses nor reorders messages.
class bounce_buffers {
 public:
  bounce_buffers(queue_pair_state& queue_pair, std::shared_ptr<device_state> device) noexcept
      : queue_pair_(queue_pair), device_(std::move(device)) {}

  [[nodiscard]] std::size_t get_posted_count() const noexcept { return posted_.size(); }
  [[nodiscard]] bool has_message() const noexcept { return !filled_.empty(); }

  /// Posts a buffer of at least `size` bytes. Throws system_error.
  void post_buffer(std::size_t size);
  /// Records that the oldest posted buffer has received its message.
  void on_completion(const ibv_wc& completion) noexcept;
  /// Completes `op` with the oldest message.
  void deliver_message(work_op& op) noexcept;

 private:
  struct bounce_buffer {
    bounce_buffer(std::shared_ptr<device_state> device, std::size_t size)
        : region(std::move(device), size) {}

    region_state region;
    ibv_wc completion{};
  };

  queue_pair_state& queue_pair_;
  std::shared_ptr<device_state> device_;
  // Buffers are spliced between the lists, so only a new peak in their number allocates.
  std::list<bounce_buffer> free_;
  std::list<bounce_buffer> posted_;
  std::list<bounce_buffer> filled_;
};

}  // namespace doze::detail::verbs
