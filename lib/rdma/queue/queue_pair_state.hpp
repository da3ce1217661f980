#pragma once

#include <endian.h>

#include <cstring>
#include <optional>

#include "rdma/memory_region.hpp"
#include "rdma/queue/completion_poller.hpp"

namespace doze::detail::verbs {

inline std::optional<std::uint32_t> get_immediate_data(const ibv_wc& completion) noexcept {
  if ((completion.wc_flags & IBV_WC_WITH_IMM) == 0) return {};
  return be32toh(completion.imm_data);
}

/// Appends `fragment` to the buffer of a receive. Bytes that do not fit are counted and discarded.
inline void append_fragment(work_op& op, std::span<const std::byte> fragment) noexcept {
  const auto free_space = get_bytes(op.request.local).subspan(op.received.size);
  const std::size_t copy_size = std::min(fragment.size(), free_space.size());
  if (copy_size != 0) std::memcpy(free_space.data(), fragment.data(), copy_size);
  op.received.size += copy_size;
  op.processed_bytes += fragment.size();
}

/// Whether append_fragment() has discarded bytes.
inline bool is_truncated(const work_op& op) noexcept {
  return op.processed_bytes > op.received.size;
}

/// The state that a connection's sender and receiver share. They only record a failure here;
/// pending operations fail later, after the queue pair has been destroyed.
struct queue_pair_state {
  /// Set in the `wr_id` of a receive. The other bits are a slot index.
  static constexpr std::uint64_t receive_flag = std::uint64_t{1} << 63U;

  [[nodiscard]] bool is_usable() const noexcept { return !failure; }

  /// Records `cause` unless an earlier failure has been recorded.
  void record_failure(error_code cause) noexcept {
    if (!failure) failure = cause;
  }

  /// Records a failed completion. If it is the first failure and not a flush, its status becomes
  /// the error of `op`, which may be null.
  void record_failure(const ibv_wc& completion, work_op* op) noexcept {
    // Soft-iWARP reports this status for the request in transmission when the peer closes.
    const bool is_peer_close = is_iwarp && completion.status == IBV_WC_LOC_QP_OP_ERR;
    if (completion.status == IBV_WC_WR_FLUSH_ERR || is_peer_close) {
      return record_failure(errc::disconnected);
    }
    if (op != nullptr && !failure) op->error = rdma::make_error_code(completion.status);
    record_failure(rdma::make_error_code(completion.status));
  }

  /// Fills `entry` for the whole of `buffer`, and returns the number of entries to post.
  int fill_sge(const rdma::buffer& buffer, ibv_sge& entry) const noexcept {
    entry = buffer.size() != 0 ? make_sge(buffer, 0, buffer.size()) : scratch.make_sge(0, 0);
    // Soft-iWARP requires an entry, whereas some InfiniBand devices interpret length 0 as 2 GiB.
    return buffer.size() != 0 || is_iwarp ? 1 : 0;
  }

  void post_receive(std::uint64_t slot_index, ibv_sge entry, int entry_count = 1) noexcept {
    if (!is_usable()) return;
    ibv_recv_wr request{receive_flag | slot_index, nullptr, &entry, entry_count};
    ibv_recv_wr* failed_request = nullptr;
    check_post_result(ibv_post_recv(native, &request, &failed_request));
  }

  /// Depending on the provider, `result` is an errno value, its negative, or -1 with errno set.
  void check_post_result(int result) noexcept {
    if (result != 0) record_failure(convert_errno(result == -1 ? errno : std::abs(result)));
  }

  /// Completes a receive that append_fragment() has filled.
  void complete_copied_receive(work_op& op) const noexcept {
    if (is_truncated(op)) {
      op.error = make_error(errc::message_too_long, "message size {} exceeds buffer size {}",
                            op.processed_bytes, op.request.local.size());
    }
    poller.complete(op);
  }

  completion_poller& poller;
  region_state scratch;  // One word for each send slot: a frame header, or an atomic's result.
  bool is_iwarp;
  ibv_qp* native = nullptr;  // Null once the connection has been stopped.
  std::uint32_t max_inline_bytes = 0;
  error_code failure;
};

}  // namespace doze::detail::verbs
