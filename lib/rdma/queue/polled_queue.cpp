#include "rdma/queue/polled_queue.hpp"

#include <cstdio>

#include "policy/rdma_tuning.hpp"

namespace doze::detail::verbs {
namespace {

bool is_soft_roce(ibv_context* context) noexcept {
  constexpr std::uint32_t soft_roce_vendor_id = 0xffffff;
  ibv_device_attr attributes{};
  return ibv_query_device(context, &attributes) == 0 && attributes.vendor_id == soft_roce_vendor_id;
}

std::shared_ptr<ibv_cq> create_native_queue(const std::shared_ptr<ibv_comp_channel>& event_channel,
                                            int capacity) {
  ibv_cq* native = ibv_create_cq(event_channel->context, capacity, nullptr, event_channel.get(), 0);
  if (native == nullptr) {
    const int error_number = errno;
    throw_memory_lock_error(error_number, std::format("ibv_create_cq with capacity {}", capacity));
  }
  // The deleter's copy of the pointer keeps the channel open for as long as the queue exists.
  return {
      native, [event_channel](ibv_cq* queue) {
        if (ibv_destroy_cq(queue) != EBUSY) return;
        static_cast<void>(std::fputs(
            "doze: a completion queue is leaked, because a queue pair still uses it\n", stderr));
      }};
}

}  // namespace

polled_queue::polled_queue(completion_poller& owner, ibv_cq* native,
                           const rdma::queue_options& options)
    : poller_(owner), native_(native) {
  if (native == nullptr) throw_error(convert_errno(EINVAL), "completion_queue: ibv_cq is null");
  if (native->channel != nullptr) channel_ = channel::borrow(owner, native->channel);
  register_queue(options);
}

polled_queue::polled_queue(completion_poller& owner, std::shared_ptr<channel> event_channel,
                           int capacity, const rdma::queue_options& options)
    : poller_(owner),
      channel_(std::move(event_channel)),
      owned_native_(create_native_queue(channel_->get_native(), capacity)),
      native_(owned_native_.get()) {
  register_queue(options);
}

polled_queue::~polled_queue() { unregister_queue(); }

void polled_queue::register_queue(const rdma::queue_options& options) {
  // Soft-iWARP accepts solicited-only arming but then generates no event. As a precaution, it is
  // disabled on every iWARP device.
  is_solicited_only_ = options.solicited_only && channel_ && !is_iwarp(native_->context);
  // A failed completion counts as solicited, but Soft-RoCE on Linux 6.12 generates no event for it.
  if (is_solicited_only_ && is_soft_roce(native_->context)) {
    armed_guarantee_ = wake_guarantee::best_effort;
  }
  std::experimental::scope_exit rollback{[this] { unregister_queue(); }};
  if (channel_) channel_->add_queue(native_, *this);
  if (options.watch_device) {
    device_events_ = device_event_reader::get_instance(poller_, native_->context);
    device_events_->add_listener(*this);
  }
  poller_.add_queue(*this);
  rollback.release();
}

void polled_queue::unregister_queue() noexcept {
  poller_.remove_queue(*this);
  if (device_events_) device_events_->remove_listener(*this);
  if (channel_) channel_->remove_queue(native_, *this);
  // ibv_destroy_cq blocks until every event has been acknowledged.
  if (unacknowledged_event_count_ != 0) ibv_ack_cq_events(native_, unacknowledged_event_count_);
}

wake_guarantee polled_queue::arm() noexcept {
  if (channel_ && !is_armed_) {
    is_armed_ = ibv_req_notify_cq(native_, is_solicited_only_ ? 1 : 0) == 0;
  }
  return is_armed_ ? armed_guarantee_ : wake_guarantee::unavailable;
}

void polled_queue::on_completion_event() noexcept {
  is_armed_ = false;
  if (++unacknowledged_event_count_ == rdma_tuning::event_acknowledgement_batch_size) {
    ibv_ack_cq_events(native_, std::exchange(unacknowledged_event_count_, 0));
  }
  poller_.mark_hot(*this);
}

void polled_queue::on_device_event(const rdma::device_event& event) {
  if (event.type == IBV_EVENT_CQ_ERR && event.object == native_) on_failure(errc::queue_overrun);
  if (event.type == IBV_EVENT_DEVICE_FATAL) on_failure(errc::device_failed);
}

}  // namespace doze::detail::verbs
