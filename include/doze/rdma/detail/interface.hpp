// The interface between doze::rdma's headers and its compiled library. It uses no Asio type.
#pragma once

#include <rdma/rdma_cma.h>

#include <memory>
#include <span>

#include <doze/detail/scheduler_interface.hpp>
#include <doze/rdma/detail/operations.hpp>

namespace doze::detail::verbs {

class acceptor_state;
class channel_state;
class monitor_state;
class queue_state;

/// Completes `op` with errc::wrong_state, because its I/O object was moved from.
DOZE_API void fail_moved_from(scheduler& owner, rdma_op& op);

DOZE_API std::shared_ptr<channel_state> create_channel(scheduler& owner, ibv_context* context);
DOZE_API std::shared_ptr<channel_state> borrow_channel(scheduler& owner, ibv_comp_channel* native);
DOZE_API ibv_comp_channel* get_native_handle(const channel_state& self) noexcept;

DOZE_API std::shared_ptr<queue_state> create_queue(scheduler& owner,
                                                   ibv_comp_channel* event_channel, int capacity,
                                                   const rdma::queue_options& options);
DOZE_API std::shared_ptr<queue_state> borrow_queue(scheduler& owner, ibv_cq* native,
                                                   const rdma::queue_options& options);
DOZE_API ibv_cq* get_native_handle(const queue_state& self) noexcept;
DOZE_API bool is_solicited_only(const queue_state& self) noexcept;
DOZE_API void start_operation(queue_state& self, poll_op& op);
DOZE_API void cancel_all(queue_state& self);

DOZE_API std::shared_ptr<monitor_state> create_monitor(scheduler& owner, ibv_context* context);
DOZE_API void start_operation(monitor_state& self, event_op& op);
DOZE_API void cancel_all(monitor_state& self);

DOZE_API std::shared_ptr<acceptor_state> create_acceptor(scheduler& owner,
                                                         sockaddr_storage local_address,
                                                         const rdma::connection_options& options,
                                                         int backlog);
DOZE_API rdma_cm_id* get_native_handle(const acceptor_state& self) noexcept;
DOZE_API void start_operation(acceptor_state& self, accept_op& op);
DOZE_API void cancel_all(acceptor_state& self);
DOZE_API void close(acceptor_state& self);

struct connection_info {
  rdma_cm_id* id = nullptr;
  std::span<const std::byte> peer_data;
  error_code failure;
  bool is_established = false;
  bool is_flow_controlled = false;
};

DOZE_API std::shared_ptr<connection_state> create_connection(
    scheduler& owner, const rdma::connection_options& options);
DOZE_API connection_info get_connection_info(connection_state& self);
DOZE_API void start_operation(connection_state& self, control_op& op);
DOZE_API void start_operation(connection_state& self, work_op& op);
DOZE_API void reject(connection_state& self, std::span<const std::byte> private_data);
DOZE_API void close(connection_state& self);

/// Throws system_error if the identifier is null or is not bound to one device.
DOZE_API rdma::device get_bound_device(const rdma_cm_id* id);

}  // namespace doze::detail::verbs
