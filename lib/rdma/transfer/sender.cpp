#include "rdma/transfer/sender.hpp"

#include <numeric>

namespace doze::detail::verbs {
namespace {

bool is_atomic(work_kind kind) noexcept {
  return kind == work_kind::compare_and_swap || kind == work_kind::fetch_and_add;
}

ibv_wr_opcode get_opcode(work_kind kind) noexcept {
  switch (kind) {
    case work_kind::write: return IBV_WR_RDMA_WRITE;
    case work_kind::write_with_immediate: return IBV_WR_RDMA_WRITE_WITH_IMM;
    case work_kind::read: return IBV_WR_RDMA_READ;
    case work_kind::compare_and_swap: return IBV_WR_ATOMIC_CMP_AND_SWP;
    case work_kind::fetch_and_add: return IBV_WR_ATOMIC_FETCH_AND_ADD;
    default: return IBV_WR_SEND;
  }
}

/// Whether the handshake negotiated at least one outstanding read from this side.
bool can_initiate_reads(ibv_qp* queue_pair) noexcept {
  ibv_qp_attr attributes{};            // NOLINT(*-enum-default-initialization)
  ibv_qp_init_attr init_attributes{};  // NOLINT(*-enum-default-initialization)
  return ibv_query_qp(queue_pair, &attributes, IBV_QP_MAX_QP_RD_ATOMIC, &init_attributes) == 0 &&
         attributes.max_rd_atomic != 0;
}

/// Replaces a cancelled operation: it keeps the region alive, and consumes the completion.
class orphaned_work_op final : public work_op {
 public:
  explicit orphaned_work_op(const work_op& original) : work_op(original.request) {
    function_name = original.function_name;
    state = original.state;
    processed_bytes = original.processed_bytes;
  }

  void complete() override { delete this; }
  void destroy() noexcept override { delete this; }
};

}  // namespace

sender::sender(queue_pair_state& queue_pair, const rdma::connection_options& options)
    : queue_pair_(queue_pair),
      confirm_writes_(options.confirm_writes),
      slots_(options.send_depth + reserved_slot_count),
      free_slots_(slots_.size()) {
  std::ranges::iota(free_slots_, 0U);
}

constexpr bool sender::is_valid_transition(state from, state to) noexcept {
  switch (to) {
    case state::connecting: return false;
    case state::awaiting_frame: return from == state::connecting;
    case state::open: return from == state::connecting || from == state::awaiting_frame;
    case state::confirming: return from == state::open;
    case state::drained: return from == state::open || from == state::confirming;
    case state::closed: return true;
  }
  return false;
}

void sender::set_state(state next) noexcept {
  DOZE_ASSERT(queue_pair_.poller.is_locked());
  DOZE_ASSERT(is_valid_transition(state_, next));
  state_ = next;
}

void sender::enable_flow_control(credit_account& credits, const region_state& probe) noexcept {
  DOZE_ASSERT(state_ == state::connecting);
  credits_ = &credits;
  probe_ = &probe;
}

void sender::open(bool is_connecting_side) noexcept {
  can_confirm_ =
      credits_ != nullptr || (queue_pair_.is_iwarp && can_initiate_reads(queue_pair_.native));
  set_state(credits_ != nullptr && !is_connecting_side ? state::awaiting_frame : state::open);
}

void sender::cancel(work_op& op, cancellation type) {
  if (op.state == work_state::queued) {
    erase_operation(queued_, op);
    return queue_pair_.poller.complete(op, make_aborted_error());
  }
  if (type != cancellation::terminal || is_borrowed(op.request.local)) return;
  auto* orphan = new orphaned_work_op{op};
  // The orphan counts as pending, because its remaining fragments need the scheduler to run.
  queue_pair_.poller.add_pending(*orphan, *op.owner, op.description, op.byte_count);
  operation_list<work_op>& list = op.state == work_state::posted ? posted_ : queued_;
  list.insert(list.erase(list.iterator_to(op)), *orphan);
  for (slot& entry : slots_) {
    if (entry.op == &op) entry.op = orphan;
  }
  queue_pair_.poller.complete(op, errc::abandoned);
}

void sender::process_queue() noexcept {
  if (state_ == state::awaiting_frame && credits_->has_received_frame) set_state(state::open);
  if ((state_ != state::open && state_ != state::confirming) || !queue_pair_.is_usable()) return;
  while (state_ == state::open && !queued_.empty() && has_free_slot()) {
    if (!append_operation(queued_.front())) break;
  }
  if (credits_ != nullptr && credits_->needs_credit_frame() && !free_slots_.empty()) {
    set_inline_if_small(append_frame(nullptr, frame_type::credits_only), frame_header::wire_size);
  }
  post_chain();
}

// Returns false if `op` must wait for credits, or for earlier operations.
bool sender::append_operation(work_op& op) noexcept {
  const work_kind kind = op.request.kind;
  if (kind == work_kind::disconnect) {
    if (!posted_.empty()) return false;
    append_disconnect(op);
  } else if (kind == work_kind::send && credits_ != nullptr) {
    if (credits_->available == 0) return false;
    append_next_fragment(op);
    if (op.processed_bytes < op.request.local.size()) {
      op.state = work_state::partially_posted;
      return true;
    }
  } else if (kind == work_kind::read && credits_ != nullptr && op.request.local.size() == 0) {
    append_confirmation(&op);
  } else {
    append_unfragmented(op);
  }
  op.state = work_state::posted;
  posted_.push_back(pop_front(queued_));
  return true;
}

void sender::append_disconnect(work_op& op) noexcept {
  if (!has_unconfirmed_data()) return set_state(state::drained);
  append_confirmation(&op);
  set_state(state::confirming);
}

void sender::confirm_before_close() noexcept {
  if (state_ != state::open || free_slots_.empty()) return;
  append_confirmation(nullptr);
  post_chain();
  set_state(state::confirming);
}

void sender::append_unfragmented(work_op& op) noexcept {
  const work_request& work = op.request;
  const bool needs_confirmation =
      work.kind == work_kind::write && credits_ != nullptr && confirm_writes_;
  ibv_send_wr& request = append_request(get_opcode(work.kind), &op, !needs_confirmation);
  if (is_atomic(work.kind)) {
    request.sg_list[0] = queue_pair_.scratch.make_sge(request.wr_id * scratch_bytes_per_slot,
                                                      sizeof op.previous_value);
    request.num_sge = 1;
    request.wr.atomic = {work.remote.address, work.operand, work.swap_value, work.remote.key};
    return;
  }
  request.num_sge = queue_pair_.fill_sge(work.local, request.sg_list[0]);
  request.wr.rdma = {work.remote.address, work.remote.key};
  request.imm_data = htobe32(static_cast<std::uint32_t>(work.operand));
  if (work.kind != work_kind::read) set_inline_if_small(request, work.local.size());
  if (needs_confirmation) append_confirmation(&op);
}

void sender::append_next_fragment(work_op& op) noexcept {
  DOZE_ASSERT(credits_->available != 0);
  const std::size_t remaining_bytes = op.request.local.size() - op.processed_bytes;
  const std::size_t length = std::min<std::size_t>(remaining_bytes, credits_->peer.slot_size);
  ibv_send_wr& request = append_frame(
      &op, length == remaining_bytes ? frame_type::last_fragment : frame_type::fragment);
  if (length != 0) {
    request.sg_list[request.num_sge++] = make_sge(op.request.local, op.processed_bytes, length);
  }
  set_inline_if_small(request, frame_header::wire_size + length);
  op.processed_bytes += length;
  --credits_->available;
}

void sender::append_confirmation(work_op* op) noexcept {
  DOZE_ASSERT(can_confirm_);
  ibv_send_wr& request = append_request(IBV_WR_RDMA_READ, op, op != nullptr);
  request.num_sge = 1;
  if (credits_ != nullptr) {
    // It reads one byte, because Soft-iWARP can answer an empty read with a stale length.
    request.sg_list[0] = probe_->make_sge(0, 1);
    request.wr.rdma = {credits_->peer.probe_address, credits_->peer.probe_key};
  } else {
    // No key of the peer is known, and an empty read needs none. This is always the connection's
    // last request, so an error response is as good a confirmation as a successful one.
    request.sg_list[0] = queue_pair_.scratch.make_sge(0, 0);
    request.wr.rdma = {0, 0};
  }
}

ibv_send_wr& sender::append_frame(work_op* op, frame_type type) noexcept {
  ibv_send_wr& request = append_request(IBV_WR_SEND, op, type == frame_type::last_fragment);
  const std::size_t offset = request.wr_id * scratch_bytes_per_slot;
  const frame_header header{std::exchange(credits_->unreturned, 0), type};
  header.write_to(&queue_pair_.scratch.get_bytes()[offset]);
  request.sg_list[0] = queue_pair_.scratch.make_sge(offset, frame_header::wire_size);
  request.num_sge = 1;
  return request;
}

ibv_send_wr& sender::append_request(ibv_wr_opcode opcode, work_op* op,
                                    bool completes_operation) noexcept {
  DOZE_ASSERT(state_ == state::open || state_ == state::confirming);
  DOZE_ASSERT(!free_slots_.empty());
  if (chain_length_ == chain_.size()) post_chain();
  chain_entry& entry = chain_[chain_length_];
  if (chain_length_++ != 0) chain_[chain_length_ - 2].request.next = &entry.request;
  // Zeroing the whole structure is slow. The caller sets the other fields that `opcode` uses.
  entry.request.next = nullptr;
  entry.request.wr_id = free_slots_.back();
  entry.request.sg_list = entry.entries.data();
  entry.request.opcode = opcode;
  entry.request.send_flags = IBV_SEND_SIGNALED;
  slots_[free_slots_.back()] = {op, ++posted_sequence_, completes_operation,
                                opcode == IBV_WR_RDMA_READ};
  free_slots_.pop_back();
  return entry.request;
}

void sender::set_inline_if_small(ibv_send_wr& request, std::size_t byte_count) const noexcept {
  if (byte_count != 0 && byte_count <= queue_pair_.max_inline_bytes) {
    request.send_flags |= IBV_SEND_INLINE;
  }
}

void sender::post_chain() noexcept {
  if (std::exchange(chain_length_, 0) == 0 || !queue_pair_.is_usable()) return;
  ibv_send_wr* failed_request = nullptr;
  queue_pair_.check_post_result(
      ibv_post_send(queue_pair_.native, &chain_[0].request, &failed_request));
}

void sender::on_completion(const ibv_wc& completion) noexcept {
  DOZE_ASSERT(state_ != state::closed && completion.wr_id < slots_.size());
  const slot completed = std::exchange(slots_[completion.wr_id], {});
  if (completion.status != IBV_WC_SUCCESS) {
    return queue_pair_.record_failure(completion, completed.op);
  }
  free_slots_.push_back(static_cast<std::uint32_t>(completion.wr_id));
  if (completed.is_read) confirmed_sequence_ = completed.sequence;
  if (!completed.completes_operation) return;
  work_op& op = *completed.op;
  DOZE_ASSERT(op.state == work_state::posted);
  // async_disconnect completes in fail_all(), after the queue pair has been destroyed.
  if (op.request.kind == work_kind::disconnect) return set_state(state::drained);
  reported_sequence_ = std::max(reported_sequence_, completed.sequence);
  if (is_atomic(op.request.kind)) {
    const std::size_t offset = completion.wr_id * scratch_bytes_per_slot;
    std::memcpy(&op.previous_value, &queue_pair_.scratch.get_bytes()[offset],
                sizeof op.previous_value);
  }
  erase_operation(posted_, op);
  queue_pair_.poller.complete(op);
}

void sender::fail_all(error_code error) noexcept {
  DOZE_ASSERT(queue_pair_.native == nullptr);
  set_state(state::closed);
  // An iWARP peer responds to an invalid access by disconnecting, with no completion status.
  if (queue_pair_.is_iwarp && error == errc::disconnected && !posted_.empty()) {
    work_op& oldest = posted_.front();
    if (oldest.request.kind == work_kind::read || oldest.request.kind == work_kind::write) {
      oldest.error = errc::access_failed;
    }
  }
  for (operation_list<work_op>* list : {&posted_, &queued_}) {
    while (!list->empty()) {
      work_op& op = pop_front(*list);
      const bool disconnect_succeeded =
          op.request.kind == work_kind::disconnect && error != make_aborted_error();
      if (disconnect_succeeded) op.error = {};
      queue_pair_.poller.complete(op, disconnect_succeeded ? error_code{} : error);
    }
  }
}

}  // namespace doze::detail::verbs
