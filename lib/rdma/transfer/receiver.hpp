#pragma once

#include <optional>

#include "rdma/iwarp/staging_buffers.hpp"
#include "rdma/transfer/bounce_buffers.hpp"

namespace doze::detail::verbs {

/// A connection's receive queue, which matches messages to operations in order.
///
/// With flow control, messages are copied from staging slots. Otherwise it posts the operation's
/// own buffer, or a bounce buffer if the operation is cancellable.
class receiver {
 public:
  receiver(queue_pair_state& queue_pair, std::shared_ptr<device_state> device,
           unsigned depth) noexcept
      : queue_pair_(queue_pair),
        free_slot_count_(depth),
        bounce_buffers_(queue_pair, std::move(device)) {}

  [[nodiscard]] bool has_pending_operations() const noexcept {
    return !queued_.empty() || !posted_.empty() || !bounced_.empty();
  }

  // Nothing is posted until one of these two has been called.
  void enable_direct_posting() noexcept;
  /// Throws system_error.
  void enable_staging(credit_account& credits, std::shared_ptr<device_state> device,
                      flow_control_offer local_offer);

  void enqueue(work_op& op) noexcept { queued_.push_back(op); }
  /// Does nothing if the operation's own buffer is posted.
  void cancel(work_op& op, cancellation type);

  /// Posts or completes as many queued operations as possible.
  void process_queue() noexcept {
    if (queued_.empty()) return;
    staging_ ? staging_->deliver_fragments(queued_) : post_queued();
  }

  void on_completion(const ibv_wc& completion) noexcept;
  /// The queue pair must no longer be able to access memory.
  void fail_all(error_code error) noexcept;

 private:
  void post_queued() noexcept;
  void post_operation(work_op& op) noexcept;
  void add_bounced(work_op& op) noexcept;

  queue_pair_state& queue_pair_;
  // A receive queue completes in order. Every operation in one list is older than those in the
  // next.
  operation_list<work_op> posted_;
  operation_list<work_op> bounced_;
  operation_list<work_op> queued_;
  std::size_t bounced_count_ = 0;  // At most the number of posted bounce buffers.
  unsigned free_slot_count_;
  bool posts_directly_ = false;
  bounce_buffers bounce_buffers_;
  std::optional<staging_buffers> staging_;
};

}  // namespace doze::detail::verbs
