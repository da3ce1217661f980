#include "rdma/transfer/bounce_buffers.hpp"

#include "policy/rdma_tuning.hpp"

namespace doze::detail::verbs {

[[gnu::noinline]] void bounce_buffers::post_buffer(std::size_t size) {
  auto buffer = std::ranges::find_if(free_, [size](const bounce_buffer& candidate) {
    return candidate.region.get_bytes().size() >= size;
  });
  if (buffer == free_.end()) {
    // Replace a buffer that is too small, so that growing sizes do not accumulate buffers.
    if (!free_.empty()) free_.pop_back();
    constexpr std::size_t granularity = rdma_tuning::bounce_buffer_granularity;
    const std::size_t rounded_size = (size + granularity - 1) / granularity * granularity;
    buffer = free_.emplace(free_.end(), device_,
                           std::clamp<std::size_t>(rounded_size, granularity, UINT32_MAX));
  }
  posted_.splice(posted_.end(), free_, buffer);
  queue_pair_.post_receive(0, buffer->region.make_sge(0, buffer->region.get_bytes().size()));
}

void bounce_buffers::on_completion(const ibv_wc& completion) noexcept {
  DOZE_ASSERT(!posted_.empty());
  posted_.front().completion = completion;
  filled_.splice(filled_.end(), posted_, posted_.begin());
}

void bounce_buffers::deliver_message(work_op& op) noexcept {
  DOZE_ASSERT(has_message());
  free_.splice(free_.begin(), filled_, filled_.begin());
  const bounce_buffer& buffer = free_.front();
  op.received.immediate = get_immediate_data(buffer.completion);
  if (buffer.completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
    op.received.size = buffer.completion.byte_len;  // The data went to the write's target region.
  } else {
    append_fragment(op, buffer.region.get_bytes().first(buffer.completion.byte_len));
  }
  queue_pair_.complete_copied_receive(op);
}

}  // namespace doze::detail::verbs
