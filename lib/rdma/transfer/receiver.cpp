#include "rdma/transfer/receiver.hpp"

namespace doze::detail::verbs {

void receiver::enable_direct_posting() noexcept {
  DOZE_ASSERT(!staging_);
  posts_directly_ = true;
}

void receiver::enable_staging(credit_account& credits, std::shared_ptr<device_state> device,
                              flow_control_offer local_offer) {
  DOZE_ASSERT(!staging_ && !posts_directly_);
  staging_.emplace(queue_pair_, credits, std::move(device), local_offer);
}

void receiver::post_queued() noexcept {
  while (!queued_.empty() && bounce_buffers_.has_message()) {
    bounce_buffers_.deliver_message(pop_front(queued_));
  }
  while (!queued_.empty() && posts_directly_ && queue_pair_.is_usable()) {
    if (bounced_count_ < bounce_buffers_.get_posted_count()) {
      add_bounced(pop_front(queued_));  // Reuses the bounce buffer of a cancelled receive.
    } else if (free_slot_count_ != 0) {
      post_operation(pop_front(queued_));
    } else {
      return;
    }
  }
}

void receiver::post_operation(work_op& op) noexcept {
  const rdma::buffer& destination = op.request.local;
  // If a bounce buffer is posted, cancelling its operation gives this one an earlier message.
  if (bounce_buffers_.get_posted_count() != 0 || (op.is_cancellable && !is_borrowed(destination))) {
    const error_code error = catch_error([&] { bounce_buffers_.post_buffer(destination.size()); });
    if (error) return queue_pair_.poller.complete(op, error);
    add_bounced(op);
  } else {
    op.state = work_state::posted;
    posted_.push_back(op);
    ibv_sge entry{};
    const int entry_count = queue_pair_.fill_sge(destination, entry);
    queue_pair_.post_receive(0, entry, entry_count);
  }
  --free_slot_count_;
}

void receiver::add_bounced(work_op& op) noexcept {
  op.state = work_state::bounced;
  bounced_.push_back(op);
  ++bounced_count_;
  DOZE_ASSERT(bounced_count_ <= bounce_buffers_.get_posted_count());
}

void receiver::cancel(work_op& op, cancellation type) {
  if (op.state == work_state::posted) return;
  // Fragments have overwritten the buffer, which is a side effect that total cancellation forbids.
  if (type == cancellation::total && op.processed_bytes != 0) return;
  const error_code error = staging_ ? staging_->reclaim_fragments(op) : make_aborted_error();
  if (op.state == work_state::bounced) {
    erase_operation(bounced_, op);
    --bounced_count_;
  } else {
    erase_operation(queued_, op);
  }
  queue_pair_.poller.complete(op, error);
}

void receiver::on_completion(const ibv_wc& completion) noexcept {
  if (completion.status != IBV_WC_SUCCESS) {
    operation_list<work_op>& oldest = posted_.empty() ? bounced_ : posted_;
    return queue_pair_.record_failure(completion, oldest.empty() ? nullptr : &oldest.front());
  }
  if (staging_) {
    return staging_->on_frame(static_cast<std::uint32_t>(completion.wr_id), completion.byte_len);
  }
  ++free_slot_count_;
  if (!posted_.empty()) {
    work_op& op = pop_front(posted_);
    op.received = {completion.byte_len, get_immediate_data(completion)};
    return queue_pair_.poller.complete(op);
  }
  bounce_buffers_.on_completion(completion);
  if (bounced_.empty()) return;
  --bounced_count_;
  bounce_buffers_.deliver_message(pop_front(bounced_));
}

void receiver::fail_all(error_code error) noexcept {
  DOZE_ASSERT(queue_pair_.native == nullptr);
  for (operation_list<work_op>* list : {&posted_, &bounced_, &queued_}) {
    queue_pair_.poller.complete_all(*list, error);
  }
  bounced_count_ = 0;
}

}  // namespace doze::detail::verbs
