#include "rdma/iwarp/staging_buffers.hpp"

namespace doze::detail::verbs {

staging_buffers::staging_buffers(queue_pair_state& queue_pair, credit_account& credits,
                                 std::shared_ptr<device_state> device,
                                 flow_control_offer local_offer)
    : queue_pair_(queue_pair),
      credits_(credits),
      slot_stride_(frame_header::wire_size + local_offer.slot_size),
      slots_(std::move(device), (local_offer.slot_count + credit_frame_slot_count) * slot_stride_),
      arrived_fragments_(local_offer.slot_count) {
  for (std::uint32_t index = 0; index < local_offer.slot_count + credit_frame_slot_count; ++index) {
    post_slot(index);
  }
}

void staging_buffers::post_slot(std::uint32_t slot_index) noexcept {
  queue_pair_.post_receive(slot_index, slots_.make_sge(slot_index * slot_stride_, slot_stride_));
}

void staging_buffers::on_frame(std::uint32_t slot_index, std::uint32_t frame_size) noexcept {
  const auto header =
      frame_header::read_from(slots_.get_bytes().subspan(slot_index * slot_stride_, frame_size));
  if (!header) {
    return queue_pair_.record_failure(
        make_error(errc::protocol_error, "the peer sent a frame of {} bytes with no valid header",
                   frame_size));
  }
  credits_.available += header->credit_count;
  credits_.has_received_frame = true;
  if (header->type == frame_type::credits_only) return post_slot(slot_index);
  if (arrived_fragments_.full()) {
    return queue_pair_.record_failure(
        make_error(errc::protocol_error, "the peer sent more fragments than its {} credits allow",
                   arrived_fragments_.capacity()));
  }
  arrived_fragments_.push_back({slot_index,
                                static_cast<std::uint32_t>(frame_size - frame_header::wire_size),
                                header->type == frame_type::last_fragment});
}

void staging_buffers::deliver_fragments(operation_list<work_op>& receives) noexcept {
  if (!reclaimed_bytes_.empty() && !receives.empty()) {
    append_fragment(receives.front(), std::exchange(reclaimed_bytes_, {}));
  }
  while (!arrived_fragments_.empty() && !receives.empty()) {
    const fragment next = arrived_fragments_.front();
    arrived_fragments_.pop_front();
    if (is_discarding_) {
      is_discarding_ = !next.is_last;
    } else {
      const std::size_t offset = next.slot_index * slot_stride_ + frame_header::wire_size;
      append_fragment(receives.front(), slots_.get_bytes().subspan(offset, next.size));
      if (next.is_last) queue_pair_.complete_copied_receive(pop_front(receives));
    }
    post_slot(next.slot_index);
    ++credits_.unreturned;
  }
}

error_code staging_buffers::reclaim_fragments(const work_op& op) {
  if (is_truncated(op)) {
    is_discarding_ = true;
    return make_error(errc::message_too_long, "message size of at least {} exceeds buffer size {}",
                      op.processed_bytes, op.request.local.size());
  }
  if (op.processed_bytes != 0) {
    DOZE_ASSERT(reclaimed_bytes_.empty());
    const auto consumed = get_bytes(op.request.local).first(op.processed_bytes);
    reclaimed_bytes_.assign(consumed.begin(), consumed.end());
  }
  return make_aborted_error();
}

}  // namespace doze::detail::verbs
