#include "rdma/cm/connection.hpp"

#include "rdma/cm/connection_options.hpp"
#include "rdma/cm/queue_pair_transitions.hpp"

namespace doze::detail::verbs {
namespace {

// Bytes of private data on InfiniBand and RoCE, from rdma_connect(3), rdma_accept(3) and the REJ
// message. On iWARP the limit is that of rdma_cm's 8-bit length field.
constexpr std::size_t max_request_data_size = 56;
constexpr std::size_t max_accept_data_size = 196;
constexpr std::size_t max_reject_data_size = 148;
constexpr std::size_t max_iwarp_data_size = 255;

// The largest value of the 3-bit fields. As rnr_retry_count it means "retry indefinitely".
constexpr std::uint8_t max_retry_count = 7;

error_code get_event_error(const cm_event& event) noexcept {
  constexpr int invalid_service_id = 8;  // InfiniBand's reject reason if there is no listener.
  switch (event.type) {
    case RDMA_CM_EVENT_REJECTED:
      return event.status == invalid_service_id || event.status == -ECONNREFUSED ? errc::refused
                                                                                 : errc::rejected;
    case RDMA_CM_EVENT_ADDR_ERROR:
      return event.status == -ENODEV ? errc::no_device : errc::unreachable;
    case RDMA_CM_EVENT_ROUTE_ERROR:
    case RDMA_CM_EVENT_UNREACHABLE: return errc::unreachable;
    case RDMA_CM_EVENT_CONNECT_ERROR: return convert_errno(std::abs(event.status));
    case RDMA_CM_EVENT_DISCONNECTED: return errc::disconnected;
    case RDMA_CM_EVENT_DEVICE_REMOVAL: return errc::device_failed;
    default: return {};
  }
}

const char* get_description(control_kind kind) noexcept {
  switch (kind) {
    case control_kind::resolve: return "rdma resolve";
    case control_kind::connect: return "rdma connect";
    case control_kind::accept: return "rdma accept";
    case control_kind::wait_disconnect: break;
  }
  return "rdma wait for disconnect";
}

std::uint8_t clamp_to_limit(std::uint8_t value, int limit) noexcept {
  return static_cast<std::uint8_t>(std::min<int>(value, limit));
}

}  // namespace

connection_state::connection_state(completion_poller& owner,
                                   const rdma::connection_options& options)
    : poller_(owner), options_(options) {
  validate_options(options, "connection");
  poller_.add_owner(*this);
}

connection_state::~connection_state() {
  close();
  poller_.remove_owner(*this);
}

constexpr bool connection_state::is_valid_transition(state from, state to) noexcept {
  switch (to) {
    case state::unconnected: return false;
    case state::resolving:
    case state::requested: return from == state::unconnected;
    case state::resolved: return from == state::resolving;
    case state::connecting: return from == state::resolved;
    case state::accepting: return from == state::requested;
    case state::established: return from == state::connecting || from == state::accepting;
    case state::closed: return from != state::closed;
  }
  return false;
}

void connection_state::set_state(state next) noexcept {
  DOZE_ASSERT(poller_.is_locked());
  DOZE_ASSERT(is_valid_transition(state_, next));
  state_ = next;
}

error_code connection_state::make_state_error(const char* expected_states) const noexcept {
  static constexpr std::array names{"unconnected", "resolving", "resolved",    "connecting",
                                    "requested",   "accepting", "established", "closed"};
  static_assert(names.size() == std::to_underlying(state::closed) + 1);
  return make_error(errc::wrong_state, "connection state is '{}', expected {}",
                    names[std::to_underlying(state_)], expected_states);
}

error_code connection_state::validate_state(control_kind kind) const noexcept {
  if (kind == control_kind::accept) {
    // The peer may have cancelled its request.
    if (state_ == state::closed) return failure_;
    return state_ == state::requested ? error_code{} : make_state_error("'requested'");
  }
  if (state_ == state::unconnected) return {};
  if (kind == control_kind::resolve) return make_state_error("'unconnected'");
  return state_ == state::resolved ? error_code{} : make_state_error("'unconnected' or 'resolved'");
}

// `infiniband_limit` applies to InfiniBand and RoCE.
error_code connection_state::validate_private_data(std::size_t size, std::size_t infiniband_limit,
                                                   std::size_t reserved_size) const noexcept {
  const std::size_t limit =
      (is_iwarp(id_->verbs) ? max_iwarp_data_size : infiniband_limit) - reserved_size;
  if (size <= limit) return {};
  return make_error(errc::private_data_too_long, "private_data size is {}, expected at most {}",
                    size, limit);
}

error_code connection_state::adopt_request(cm_event request,
                                           const rdma::connection_options& options) {
  set_state(state::requested);
  options_ = options;
  id_.reset(request.id);
  id_->context = static_cast<cm_listener*>(this);
  responder_resources_ = std::min(responder_resources_, request.responder_resources);
  initiator_depth_ = std::min(initiator_depth_, request.initiator_depth);
  peer_data_ = std::move(request.private_data);
  std::optional<flow_control_offer> peer_offer;
  if (is_iwarp(id_->verbs)) peer_offer = flow_control_offer::extract_from(peer_data_);
  if (!peer_offer) options_.flow_control = false;
  const error_code error = catch_error([&] {
    channel_ = cm_channel::get_instance(poller_);
    create_data_path();
    if (data_path_->get_offer()) data_path_->enable_flow_control(*peer_offer, false);
  });
  if (error) terminate(error);
  return error;
}

void connection_state::start_operation(control_op& op) {
  const completion_poller::exclusive_access access{poller_};
  const control_kind kind = op.request.kind;
  if (kind == control_kind::wait_disconnect) {
    if (state_ == state::closed) return poller_.complete(op);
    poller_.add_pending(op, *this, get_description(kind));
    return disconnect_waiters_.push_back(op);
  }
  if (const error_code error = validate_state(kind)) return poller_.complete(op, error);
  DOZE_ASSERT(handshake_op_ == nullptr);
  poller_.add_pending(op, *this, get_description(kind));
  handshake_op_ = &op;
  const error_code error = catch_error([&] {
    state_ == state::unconnected ? resolve_address(op.request.peer_address)
                                 : send_handshake_message();
  });
  if (error) terminate(error);
}

void connection_state::start_operation(work_op& op) {
  const auto lock = poller_.lock();
  if (data_path_) return data_path_->start_operation(op);
  poller_.complete(op, failure_ ? failure_ : errc::not_connected);
}

void connection_state::resolve_address(sockaddr_storage peer_address) {
  destroy_answered_connects();
  channel_ = cm_channel::get_instance(poller_);
  id_ = channel_->create_id(*this);
  set_state(state::resolving);
  check_cm_result(rdma_resolve_addr(id_.get(), nullptr, reinterpret_cast<sockaddr*>(&peer_address),
                                    static_cast<int>(options_.resolve_timeout.count())),
                  "rdma_resolve_addr");
}

void connection_state::create_data_path() {
  const auto on_terminated = [this](error_code cause) {
    // A rejection can flush the receives before the rdma_cm event that reports it arrives.
    if (state_ != state::connecting || cause != errc::disconnected) terminate(cause);
  };
  data_path_ = std::make_unique<data_path>(poller_, *id_, get_device_state(id_->verbs), options_,
                                           on_terminated);
  if (!is_iwarp(id_->verbs)) initialize_queue_pair(*id_, data_path_->get_queue_pair());
  if (!data_path_->get_offer()) data_path_->disable_flow_control();
}

// Sends the connection request, or the acceptance of the peer's request.
void connection_state::send_handshake_message() {
  const bool is_connecting_side = state_ == state::resolved;
  const std::optional<flow_control_offer>& offer = data_path_->get_offer();
  const std::span user_data = handshake_op_->request.private_data;
  if (const error_code error = validate_private_data(
          user_data.size(), is_connecting_side ? max_request_data_size : max_accept_data_size,
          offer ? flow_control_offer::wire_size : 0)) {
    return complete_handshake(error);  // The state is unchanged, so the caller may retry.
  }
  std::vector<std::byte> private_data{user_data.begin(), user_data.end()};
  if (offer) offer->append_to(private_data);

  const ibv_device_attr& limits = data_path_->get_device().attributes;
  ibv_qp* queue_pair = data_path_->get_queue_pair();
  rdma_conn_param parameters{};
  parameters.private_data = private_data.data();
  parameters.private_data_len = static_cast<std::uint8_t>(private_data.size());
  parameters.responder_resources = clamp_to_limit(responder_resources_, limits.max_qp_rd_atom);
  parameters.initiator_depth = clamp_to_limit(initiator_depth_, limits.max_qp_init_rd_atom);
  parameters.retry_count = parameters.rnr_retry_count = max_retry_count;
  parameters.qp_num = queue_pair->qp_num;

  set_state(is_connecting_side ? state::connecting : state::accepting);
  // rdma_cm does not modify a queue pair that is detached from the identifier.
  if (!is_iwarp(id_->verbs)) id_->qp = nullptr;
  if (is_connecting_side) {
    check_cm_result(rdma_connect(id_.get(), &parameters), "rdma_connect");
    is_awaiting_response_ = true;
  } else {
    if (!is_iwarp(id_->verbs)) activate_queue_pair(*id_, queue_pair, &parameters);
    check_cm_result(rdma_accept(id_.get(), &parameters), "rdma_accept");
    id_->qp = queue_pair;
  }
}

void connection_state::on_cm_event(cm_event& event) {
  if (state_ == state::closed) return;
  if (event.type != RDMA_CM_EVENT_ADDR_CHANGE) is_awaiting_response_ = false;
  error_code error = get_event_error(event);
  if (error == errc::rejected && state_ == state::connecting) {
    peer_data_ = std::move(event.private_data);
  }
  if (!error) error = catch_error([&] { advance_handshake(event); });
  if (error) terminate(error);
}

void connection_state::advance_handshake(cm_event& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return check_cm_result(
          rdma_resolve_route(id_.get(), static_cast<int>(options_.resolve_timeout.count())),
          "rdma_resolve_route");
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      create_data_path();
      set_state(state::resolved);
      if (handshake_op_->request.kind == control_kind::connect) return send_handshake_message();
      return complete_handshake({});
    case RDMA_CM_EVENT_CONNECT_RESPONSE:  // Replaces ESTABLISHED if the queue pair is detached.
      activate_queue_pair(*id_, data_path_->get_queue_pair(), nullptr);
      check_cm_result(rdma_establish(id_.get()), "rdma_establish");
      id_->qp = data_path_->get_queue_pair();
      return establish(event);
    case RDMA_CM_EVENT_ESTABLISHED: return establish(event);
    default: return;
  }
}

void connection_state::establish(cm_event& event) {
  const bool is_connecting_side = state_ == state::connecting;
  if (is_connecting_side) peer_data_ = std::move(event.private_data);
  if (is_connecting_side && data_path_->get_offer()) {
    const auto peer_offer = flow_control_offer::extract_from(peer_data_);
    peer_offer ? data_path_->enable_flow_control(*peer_offer, true)
               : data_path_->disable_flow_control();
    if (state_ == state::closed) return;  // Posting a queued receive failed.
  }
  set_state(state::established);
  complete_handshake({});
  data_path_->open(is_connecting_side);
}

void connection_state::complete_handshake(error_code error) noexcept {
  control_op* op = std::exchange(handshake_op_, nullptr);
  if (op == nullptr) return;
  if (error && op->request.kind != control_kind::accept) {
    // If formatting fails, the error is reported without the address.
    static_cast<void>(catch_error(
        [&] { error = add_context(error, "peer " + format_address(op->request.peer_address)); }));
  }
  poller_.complete(*op, error);
}

void connection_state::reject(std::span<const std::byte> private_data) {
  const auto lock = poller_.lock();
  if (state_ == state::closed) return;
  if (state_ != state::requested) throw_error(make_state_error("'requested'"), "reject");
  if (const error_code error = validate_private_data(private_data.size(), max_reject_data_size)) {
    throw_error(error, "reject");
  }
  // This fails only if the peer has cancelled its request.
  rdma_reject(id_.get(), private_data.data(), static_cast<std::uint8_t>(private_data.size()));
  set_state(state::accepting);  // A response has been sent, so terminate() must not send another.
  terminate(errc::rejected);
}

void connection_state::cancel(rdma_op& op, cancellation type) {
  if (&op != handshake_op_) {
    erase_operation(disconnect_waiters_, op);
    return poller_.complete(op, make_aborted_error());
  }
  // A handshake can be aborted only by closing the connection, which is a side effect.
  if (type == cancellation::terminal) terminate(make_aborted_error());
}

void connection_state::terminate(error_code cause) noexcept {
  if (state_ == state::closed) return;
  if (state_ == state::requested) rdma_reject(id_.get(), nullptr, 0);
  set_state(state::closed);
  if (is_awaiting_response_ && is_iwarp(id_->verbs)) {
    defer_destroy(data_path_->abandon_connect(cause, std::move(id_)));
  } else if (data_path_) {
    data_path_->stop(cause);
    // On InfiniBand and RoCE, destroying the identifier notifies the peer.
    if (is_awaiting_response_) id_.reset();
  }
  failure_ = data_path_ ? data_path_->get_failure() : cause;
  complete_handshake(cause);
  poller_.complete_all(disconnect_waiters_, cause == make_aborted_error() ? cause : error_code{});
}

void connection_state::lock_and_close() {
  const auto lock = poller_.lock();
  close();
}

connection_info connection_state::get_info() {
  const auto lock = poller_.lock();
  return {id_.get(), peer_data_, failure_, state_ == state::established,
          data_path_ && data_path_->is_flow_controlled()};
}

std::shared_ptr<connection_state> create_connection(scheduler& owner,
                                                    const rdma::connection_options& options) {
  return completion_poller::create_state<connection_state>(owner, options);
}

connection_info get_connection_info(connection_state& self) { return self.get_info(); }
void start_operation(connection_state& self, control_op& op) { self.start_operation(op); }
void close(connection_state& self) { self.lock_and_close(); }

[[gnu::flatten]] void start_operation(connection_state& self, work_op& op) {
  self.start_operation(op);
}

void reject(connection_state& self, std::span<const std::byte> private_data) {
  self.reject(private_data);
}

}  // namespace doze::detail::verbs
