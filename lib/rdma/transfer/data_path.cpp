#include "rdma/transfer/data_path.hpp"

#include <sys/resource.h>

#include <cstdio>

#include "rdma/iwarp/disconnect_detector.hpp"

namespace doze::detail::verbs {
namespace {

unsigned get_send_slot_count(const rdma::connection_options& options) noexcept {
  return options.send_depth + sender::reserved_slot_count;
}

unsigned get_receive_slot_count(const rdma_cm_id& id,
                                const rdma::connection_options& options) noexcept {
  if (!is_iwarp(id.verbs) || !options.flow_control) return options.receive_depth;
  return std::max(options.receive_depth, options.staging_slots + credit_frame_slot_count);
}

unsigned get_staging_slot_size(const rdma::connection_options& options) noexcept {
  if (options.staging_slot_size != 0) return options.staging_slot_size;
  rlimit limit{};
  const bool is_unlimited =
      getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
  return is_unlimited ? rdma_tuning::large_staging_slot_size : rdma_tuning::small_staging_slot_size;
}

/// Returns the channel that all of a poller's connections on one device share.
std::shared_ptr<channel> get_device_channel(completion_poller& owner, ibv_context* context) {
  return owner.get_shared<channel>(context, [&] { return channel::create(owner, context); });
}

const char* get_description(work_kind kind) noexcept {
  switch (kind) {
    case work_kind::send: return "rdma send";
    case work_kind::receive: return "rdma receive";
    case work_kind::write: return "rdma write";
    case work_kind::write_with_immediate: return "rdma write with immediate";
    case work_kind::read: return "rdma read";
    case work_kind::compare_and_swap: return "rdma compare and swap";
    case work_kind::fetch_and_add: return "rdma fetch and add";
    case work_kind::disconnect: break;
  }
  return "rdma disconnect";
}

error_code validate_remote_size(const rdma::remote_buffer& remote, std::size_t size) noexcept {
  if (size <= remote.size) return {};
  return make_error(errc::out_of_range, "transfer size {} exceeds remote buffer size {}", size,
                    remote.size);
}

error_code validate_atomic(const rdma::remote_buffer& remote, const device_state& device) noexcept {
  if (device.attributes.atomic_cap == IBV_ATOMIC_NONE) {
    return make_error(errc::unsupported, "device '{}' does not support atomics", device.get_name());
  }
  if (const error_code error = validate_remote_size(remote, sizeof(std::uint64_t))) return error;
  if (remote.address % sizeof(std::uint64_t) == 0) return {};
  return make_error(errc::misaligned, "remote address {:#x} is not a multiple of 8",
                    remote.address);
}

}  // namespace

data_path::data_path(completion_poller& owner, rdma_cm_id& id, std::shared_ptr<device_state> device,
                     const rdma::connection_options& options,
                     std::function<void(error_code)> on_terminated)
    : polled_queue(
          owner, get_device_channel(owner, id.verbs),
          static_cast<int>(get_send_slot_count(options) + get_receive_slot_count(id, options)), {}),
      id_(id),
      device_(std::move(device)),
      on_terminated_(std::move(on_terminated)),
      linger_timeout_(options.linger_timeout),
      queue_pair_{.poller = owner,
                  .scratch{device_, get_send_slot_count(options) * sender::scratch_bytes_per_slot},
                  .is_iwarp = is_iwarp(id.verbs),
                  .failure{}},
      sender_(queue_pair_, options),
      receiver_(queue_pair_, device_, options.receive_depth) {
  ibv_port_attr port{};  // NOLINT(*-enum-default-initialization)
  check_verbs_result(ibv_query_port(id.verbs, id.port_num, &port), "ibv_query_port");
  max_message_size_ = port.max_msg_sz;
  if (queue_pair_.is_iwarp && options.flow_control) {
    // iWARP places the response to a read as if it were a remote write.
    probe_.emplace(device_, 1, rdma::access::remote_read | rdma::access::remote_write);
    offer_ = {options.staging_slots, get_staging_slot_size(options), probe_->native_handle()->rkey,
              probe_->make_sge(0, 1).addr};
  }
  create_queue_pair(options);
}

data_path::~data_path() { stop(make_aborted_error()); }

void data_path::create_queue_pair(const rdma::connection_options& options) {
  ibv_pd* protection_domain = device_->protection_domain.get();
  for (const std::uint32_t inline_bytes : {rdma_tuning::preferred_inline_bytes, 0U}) {
    ibv_qp_init_attr init_attributes{};  // NOLINT(*-enum-default-initialization)
    init_attributes.send_cq = init_attributes.recv_cq = native_handle();
    init_attributes.qp_type = IBV_QPT_RC;
    init_attributes.cap = {get_send_slot_count(options), get_receive_slot_count(id_, options),
                           queue_pair_.is_iwarp ? 2U : 1U, 1, inline_bytes};
    // On InfiniBand and RoCE, doze performs the state transitions: see queue_pair_transitions.hpp.
    // rdma_create_qp would negotiate vendor options that only rdma_cm's own transitions apply.
    if (!queue_pair_.is_iwarp) {
      id_.qp = ibv_create_qp(protection_domain, &init_attributes);
    } else if (rdma_create_qp(&id_, protection_domain, &init_attributes) != 0) {
      continue;
    }
    if (id_.qp == nullptr) continue;
    id_.pd = protection_domain;
    queue_pair_.native = id_.qp;
    queue_pair_.max_inline_bytes = inline_bytes;
    return;
  }
  const int error_number = errno;
  throw_memory_lock_error(
      error_number, std::format("creating a queue pair with send_depth {} and receive_depth {}",
                                options.send_depth, options.receive_depth));
}

void data_path::disable_flow_control() {
  receiver_.enable_direct_posting();
  process_queues();
}

void data_path::enable_flow_control(flow_control_offer peer_offer, bool is_connecting_side) {
  DOZE_ASSERT(offer_.has_value() && !credits_);
  credits_.emplace(*offer_, peer_offer, is_connecting_side);
  sender_.enable_flow_control(*credits_, *probe_);
  receiver_.enable_staging(*credits_, device_, *offer_);
}

void data_path::open(bool is_connecting_side) {
  sender_.open(is_connecting_side);
  process_queues();
}

error_code data_path::validate_request(const work_request& request) const noexcept {
  const bool is_receive = request.kind == work_kind::receive;
  const bool is_destination = is_receive || request.kind == work_kind::read;
  const error_code error = region_state::validate_buffer(request.local, *device_, is_destination);
  if (error) return error;
  if (const std::size_t max_size = is_receive ? UINT32_MAX : max_message_size_;
      request.local.size() > max_size) {
    return make_error(errc::message_too_long, "buffer size {} exceeds the device's limit of {}",
                      request.local.size(), max_size);
  }
  switch (request.kind) {
    case work_kind::write_with_immediate:
      if (queue_pair_.is_iwarp) {
        return make_error(errc::unsupported, "iWARP device '{}' does not support immediate data",
                          device_->get_name());
      }
      [[fallthrough]];
    case work_kind::write:
    case work_kind::read: return validate_remote_size(request.remote, request.local.size());
    case work_kind::compare_and_swap:
    case work_kind::fetch_and_add: return validate_atomic(request.remote, *device_);
    default: return {};
  }
}

void data_path::start_operation(work_op& op) {
  if (const error_code error = validate_request(op.request)) return poller_.complete(op, error);
  poller_.add_pending(op, *this, get_description(op.request.kind), op.request.local.size());
  op.request.kind == work_kind::receive ? receiver_.enqueue(op) : sender_.enqueue(op);
  poller_.mark_hot(*this);
  process_queues();
}

bool data_path::process_completions(unsigned max_attempts) noexcept {
  DOZE_ASSERT(poller_.is_locked());
  // NOLINTNEXTLINE(*-member-init): only the entries that the device fills are read.
  std::array<ibv_wc, rdma_tuning::completion_batch_size> completions;
  const int count = read_entries(completions, max_attempts);
  if (count < 0) queue_pair_.record_failure(errc::device_failed);
  if (count <= 0) return false;
  for (const ibv_wc& completion : std::span{completions.data(), static_cast<std::size_t>(count)}) {
    const bool is_receive = (completion.wr_id & queue_pair_state::receive_flag) != 0;
    is_receive ? receiver_.on_completion(completion) : sender_.on_completion(completion);
  }
  return true;
}

void data_path::drain_completions() noexcept {
  while (process_completions()) {
  }
}

[[gnu::flatten]] bool data_path::poll(unsigned max_attempts) {
  const bool found_completions = process_completions(max_attempts);
  if (found_completions || !queue_pair_.is_usable()) process_queues();
  return found_completions;
}

void data_path::process_queues() noexcept {
  DOZE_ASSERT(poller_.is_locked());
  receiver_.process_queue();  // Messages that have arrived are delivered even after stop().
  if (queue_pair_.native == nullptr) return fail_pending_operations();
  sender_.process_queue();
  if (sender_.is_drained()) queue_pair_.record_failure(errc::disconnected);
  if (!queue_pair_.is_usable()) on_terminated_(queue_pair_.failure);
}

void data_path::stop(error_code cause) noexcept {
  if (queue_pair_.native == nullptr) return;
  drain_completions();
  if (cause == make_aborted_error()) wait_for_delivery();
  queue_pair_.record_failure(cause);
  id_.qp = queue_pair_.native;  // It is detached during an InfiniBand or RoCE handshake.
  rdma_disconnect(&id_);        // Fails harmlessly if the connection was never established.
  enter_error_state();
  // Not every device flushes, so only destruction guarantees that it has released the buffers.
  rdma_destroy_qp(&id_);
  process_queues();
}

// The peer's device answers the confirmation, so this does not depend on the peer's program. It
// cannot be left to the scheduler, which may never run again, while the peer awaits the disconnect.
[[gnu::cold, gnu::noinline]] void data_path::wait_for_delivery() noexcept {
  const auto must_wait = [this] {
    return queue_pair_.is_usable() && sender_.has_unconfirmed_data();
  };
  if (linger_timeout_ == 0ms || !must_wait()) return;
  const time_point deadline = get_time() + linger_timeout_;
  sender_.confirm_before_close();
  disconnect_detector detector{id_};
  for (duration interval = rdma_tuning::min_linger_poll_interval;;
       interval = std::min(2 * interval, rdma_tuning::max_linger_poll_interval)) {
    const bool has_expired = get_time() >= deadline;
    drain_completions();
    sender_.confirm_before_close();
    if (!must_wait()) return;
    if (has_expired) break;
    if (detector.wait_for_disconnect(interval)) return;
  }
  // A destructor cannot return an error, and the loss must not be silent.
  static_cast<void>(std::fprintf(
      stderr,
      "doze: close: the peer did not confirm delivery within linger_timeout (%lld ms); "
      "completed sends and writes may be lost\n",
      static_cast<long long>(linger_timeout_.count())));
}

abandoned_connect data_path::abandon_connect(error_code cause, unique_cm_id id) noexcept {
  DOZE_ASSERT(queue_pair_.is_iwarp && id.get() == &id_);
  queue_pair_.record_failure(cause);
  enter_error_state();
  process_queues();
  return {.device = device_, .completion_queue = share_native(), .id = std::move(id)};
}

// Nothing arrives in the error state, so the final drain finds every acknowledged message.
void data_path::enter_error_state() noexcept {
  ibv_qp_attr attributes{};  // NOLINT(*-enum-default-initialization)
  attributes.qp_state = IBV_QPS_ERR;
  ibv_modify_qp(std::exchange(queue_pair_.native, nullptr), &attributes, IBV_QP_STATE);
  drain_completions();
}

[[gnu::cold, gnu::noinline]] void data_path::fail_pending_operations() noexcept {
  // A completion status describes one work request, so it would be misleading for the others.
  const error_code error =
      is_completion_error(queue_pair_.failure) ? errc::broken : queue_pair_.failure;
  sender_.fail_all(error);
  receiver_.fail_all(error);
}

void data_path::on_device_event(const rdma::device_event& event) {
  if (queue_pair_.native == nullptr) return;
  polled_queue::on_device_event(event);
  if (event.object != queue_pair_.native) return;
  if (event.type == IBV_EVENT_QP_ACCESS_ERR) on_terminated_(errc::peer_access_violation);
  if (event.type == IBV_EVENT_QP_FATAL || event.type == IBV_EVENT_QP_REQ_ERR) {
    on_terminated_(errc::broken);
  }
}

void data_path::cancel(rdma_op& op, cancellation type) {
  // A completion that is already in the queue takes precedence over the cancellation.
  while (op.owner != nullptr && poll(1)) {
  }
  if (op.owner == nullptr) return;
  auto& work = static_cast<work_op&>(op);
  work.request.kind == work_kind::receive ? receiver_.cancel(work, type)
                                          : sender_.cancel(work, type);
  process_queues();
}

}  // namespace doze::detail::verbs
