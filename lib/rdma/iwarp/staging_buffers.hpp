#pragma once

#include <boost/circular_buffer.hpp>
#include <vector>

#include "rdma/iwarp/flow_control.hpp"
#include "rdma/queue/queue_pair_state.hpp"

namespace doze::detail::verbs {

/// The receiving side of flow control: keeps the staging slots posted, and reassembles messages.
class staging_buffers {
 public:
  /// Throws system_error.
  staging_buffers(queue_pair_state& queue_pair, credit_account& credits,
                  std::shared_ptr<device_state> device, flow_control_offer local_offer);

  /// Processes the frame of `frame_size` bytes that has arrived in a slot.
  void on_frame(std::uint32_t slot_index, std::uint32_t frame_size) noexcept;

  /// Copies arrived fragments to `receives`, and completes those that have a whole message.
  void deliver_fragments(operation_list<work_op>& receives) noexcept;

  /// Saves the fragments that the cancelled `op` has consumed, for the next receive. Returns the
  /// error for `op`.
  error_code reclaim_fragments(const work_op& op);

 private:
  struct fragment {
    std::uint32_t slot_index = 0;
    std::uint32_t size = 0;
    bool is_last = false;
  };

  void post_slot(std::uint32_t slot_index) noexcept;

  queue_pair_state& queue_pair_;
  credit_account& credits_;
  std::size_t slot_stride_;
  region_state slots_;
  boost::circular_buffer<fragment> arrived_fragments_;
  std::vector<std::byte> reclaimed_bytes_;
  bool is_discarding_ = false;  // The current message has been reported as too long.
};

}  // namespace doze::detail::verbs
