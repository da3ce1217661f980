// Blocking verbs code that does not use doze, like that of an existing application.
#pragma once

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

namespace doze::test::plain {

inline void check_result(int result, const char* function_name) {
  if (result != 0) throw std::system_error{errno, std::generic_category(), function_name};
}

template <auto destroy>
struct deleter {
  void operator()(auto* object) const noexcept { destroy(object); }
};

template <auto destroy, class T>
std::unique_ptr<T, deleter<destroy>> take_ownership(T* object) {
  check_result(object == nullptr ? -1 : 0, "creating a verbs object");
  return std::unique_ptr<T, deleter<destroy>>{object};
}

inline sockaddr_in make_socket_address(const std::string& address, std::uint16_t port) {
  sockaddr_in result{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr{}, .sin_zero{}};
  check_result(inet_pton(AF_INET, address.c_str(), &result.sin_addr) - 1, "inet_pton");
  return result;
}

/// One side of a connection, with one registered buffer. The caller supplies the queues.
class endpoint {
 public:
  static constexpr unsigned depth = 256;
  static constexpr unsigned inline_bytes = 64;

  endpoint() = default;
  endpoint(const endpoint&) = delete;
  endpoint& operator=(const endpoint&) = delete;
  ~endpoint() {
    region_.reset();
    if (id_ && id_->qp != nullptr) rdma_destroy_qp(id_.get());
  }

  /// Returns the port.
  std::uint16_t listen(const std::string& address) {
    listener_ = create_id();
    sockaddr_in local = make_socket_address(address, 0);
    check_result(rdma_bind_addr(listener_.get(), reinterpret_cast<sockaddr*>(&local)),
                 "rdma_bind_addr");
    check_result(rdma_listen(listener_.get(), 1), "rdma_listen");
    return ntohs(rdma_get_src_port(listener_.get()));
  }

  void resolve(const std::string& address, std::uint16_t port) {
    id_ = create_id();
    sockaddr_in peer = make_socket_address(address, port);
    check_result(rdma_resolve_addr(id_.get(), nullptr, reinterpret_cast<sockaddr*>(&peer), 2000),
                 "rdma_resolve_addr");
    expect_event(RDMA_CM_EVENT_ADDR_RESOLVED);
    check_result(rdma_resolve_route(id_.get(), 2000), "rdma_resolve_route");
    expect_event(RDMA_CM_EVENT_ROUTE_RESOLVED);
  }

  void wait_for_request() { id_.reset(expect_event(RDMA_CM_EVENT_CONNECT_REQUEST)); }

  void create_queue_pair(ibv_cq* send_queue, ibv_cq* receive_queue, std::size_t size) {
    ibv_qp_init_attr init_attributes{};
    init_attributes.send_cq = send_queue;
    init_attributes.recv_cq = receive_queue;
    init_attributes.qp_type = IBV_QPT_RC;
    init_attributes.cap = {depth, depth, 1, 1, inline_bytes};
    check_result(rdma_create_qp(id_.get(), nullptr, &init_attributes), "rdma_create_qp");
    memory_.resize(size);
    region_ = take_ownership<ibv_dereg_mr>(
        (ibv_reg_mr)(id_->pd, memory_.data(), size,
                     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE));
  }

  void connect() { check_result(rdma_connect(id_.get(), make_parameters().get()), "rdma_connect"); }
  void accept() { check_result(rdma_accept(id_.get(), make_parameters().get()), "rdma_accept"); }
  void wait_until_established() { expect_event(RDMA_CM_EVENT_ESTABLISHED); }

  void post_receive(std::uint64_t id, std::size_t offset, std::size_t size) {
    ibv_sge entry = make_sge(offset, size);
    ibv_recv_wr wr{id, nullptr, &entry, 1};
    ibv_recv_wr* failed_request = nullptr;
    check_result(ibv_post_recv(id_->qp, &wr, &failed_request), "ibv_post_recv");
  }

  void post_send(std::size_t offset, std::size_t size, unsigned flags = 0) {
    ibv_sge entry = make_sge(offset, size);
    ibv_send_wr wr{};
    wr.sg_list = &entry;
    wr.num_sge = 1;
    wr.opcode = IBV_WR_SEND;
    wr.send_flags = flags | IBV_SEND_SIGNALED;
    if (size <= inline_bytes) wr.send_flags |= IBV_SEND_INLINE;
    ibv_send_wr* failed_request = nullptr;
    check_result(ibv_post_send(id_->qp, &wr, &failed_request), "ibv_post_send");
  }

  /// Reads one byte of `peer`, which must be in this process.
  void post_read(const endpoint& peer) {
    ibv_sge entry = make_sge(0, 1);
    ibv_send_wr wr{};
    wr.sg_list = &entry;
    wr.num_sge = 1;
    wr.opcode = IBV_WR_RDMA_READ;
    wr.send_flags = IBV_SEND_SIGNALED;
    wr.wr.rdma = {reinterpret_cast<std::uintptr_t>(peer.memory_.data()), peer.region_->rkey};
    ibv_send_wr* failed_request = nullptr;
    check_result(ibv_post_send(id_->qp, &wr, &failed_request), "ibv_post_send");
  }

  [[nodiscard]] ibv_context* get_context() const noexcept { return id_->verbs; }

 private:
  using unique_id = std::unique_ptr<rdma_cm_id, deleter<rdma_destroy_id>>;

  static std::unique_ptr<rdma_conn_param> make_parameters() {
    auto result = std::make_unique<rdma_conn_param>();
    result->retry_count = result->rnr_retry_count = 7;
    result->responder_resources = result->initiator_depth = 1;
    return result;
  }

  unique_id create_id() {
    rdma_cm_id* id = nullptr;
    check_result(rdma_create_id(event_channel_.get(), &id, nullptr, RDMA_PS_TCP), "rdma_create_id");
    return unique_id{id};
  }

  rdma_cm_id* expect_event(rdma_cm_event_type expected) {
    rdma_cm_event* event = nullptr;
    check_result(rdma_get_cm_event(event_channel_.get(), &event), "rdma_get_cm_event");
    const rdma_cm_event copy = *event;
    rdma_ack_cm_event(event);
    if (copy.event != expected) throw std::runtime_error{rdma_event_str(copy.event)};
    return copy.id;
  }

  ibv_sge make_sge(std::size_t offset, std::size_t size) {
    return {reinterpret_cast<std::uintptr_t>(&memory_[offset]), static_cast<std::uint32_t>(size),
            region_->lkey};
  }

  std::unique_ptr<rdma_event_channel, deleter<rdma_destroy_event_channel>> event_channel_ =
      take_ownership<rdma_destroy_event_channel>(rdma_create_event_channel());
  unique_id listener_;
  unique_id id_;
  std::vector<std::byte> memory_;
  std::unique_ptr<ibv_mr, deleter<ibv_dereg_mr>> region_;
};

}  // namespace doze::test::plain
