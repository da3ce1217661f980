#include "mpi/progress/handle_registry.hpp"

#include <algorithm>

namespace doze::detail {

[[gnu::noinline]] const handle_registry::shared_info& handle_registry::find_info(MPI_Comm comm) {
  shared_info& info = communicators_[comm];
  if (!info && comm != MPI_COMM_NULL) info = query_communicator(comm);
  last_comm_ = comm;
  return last_info_ = info;
}

void handle_registry::remove_communicator(MPI_Comm comm) noexcept {
  communicators_.erase(comm);
  last_comm_ = MPI_COMM_NULL;
  last_info_.reset();
}

[[gnu::noinline]] void handle_registry::find_size(MPI_Datatype datatype) noexcept {
  MPI_Count size = 0;
#if MPI_VERSION >= 4
  if (datatype != MPI_DATATYPE_NULL) PMPI_Type_size_c(datatype, &size);
#else
  if (datatype != MPI_DATATYPE_NULL) PMPI_Type_size_x(datatype, &size);
#endif
  last_datatype_ = datatype;
  last_size_ = static_cast<std::size_t>(size);
}

void handle_registry::require_status(active_request& request) noexcept {
  if (std::exchange(request.needs_status, true)) return;
  status_request_count_.store(status_request_count_.load(std::memory_order_relaxed) + 1,
                              std::memory_order_relaxed);
}

void handle_registry::start_request(MPI_Request request, const shared_operation& operation,
                                    const shared_operation& send) {
  const bool has_send = send.type == operation_type::send;
  const auto [entry, is_new] = requests_.try_emplace(request);
  active_request& active =
      is_new ? entry->second : duplicates_.emplace_back(request, active_request{}).second;
  entry->second.duplicate_count += is_new ? 0 : 1;
  active.operation = operation;
  protocol_.start(operation);
  if (has_send) {
    active.send_peer = send.peer;
    protocol_.start({.type = operation_type::send, .peer = send.peer});
  }
  if (operation.type == operation_type::receive && operation.peer == shared_operation::any_member) {
    require_status(active);
  }
}

void handle_registry::add_persistent(MPI_Request request, const shared_operation& operation,
                                     shared_info comm) {
  persistent_[request] = {operation, std::move(comm)};
}

void handle_registry::start_persistent(MPI_Request request) {
  const auto entry = persistent_.find(request);
  // A persistent collective or a partitioned request has no wrapper.
  start_request(request, entry != persistent_.end() ? entry->second.operation
                                                    : shared_operation{operation_type::unnotified});
}

void handle_registry::mark_cancelled(MPI_Request request) noexcept {
  const auto entry = requests_.find(request);
  if (entry == requests_.end()) return;
  entry->second.is_cancelled = true;
  require_status(entry->second);
}

void handle_registry::complete_request(MPI_Request request, const MPI_Status* status,
                                       bool has_succeeded) noexcept {
  const auto entry = requests_.find(request);
  if (entry == requests_.end()) return;
  active_request& active = entry->second;
  const int source = has_succeeded
                         ? get_message_source(active.operation, status, active.is_cancelled)
                         : shared_operation::any_member;
  protocol_.finish(active.operation, has_succeeded, source);
  if (active.send_peer != shared_operation::any_member) {
    protocol_.finish({.type = operation_type::send, .peer = active.send_peer});
  }
  if (active.needs_status) {
    status_request_count_.store(status_request_count_.load(std::memory_order_relaxed) - 1,
                                std::memory_order_relaxed);
  }
  if (active.duplicate_count == 0) {
    requests_.erase(entry);
    return;
  }
  const auto next = std::ranges::find(duplicates_, request, &duplicate::first);
  next->second.duplicate_count = active.duplicate_count - 1;
  active = next->second;
  duplicates_.erase(next);
}

// The message of a freed receive is never counted as received, so its sender stays a dependency.
void handle_registry::free_request(MPI_Request request) noexcept {
  complete_request(request, nullptr, false);
  persistent_.erase(request);
}

shared_operation handle_registry::take_message(MPI_Message message) noexcept {
  const auto entry = messages_.find(message);
  if (entry == messages_.end()) return {operation_type::unnotified};
  const int source = entry->second;
  messages_.erase(entry);
  return {.type = operation_type::receive, .peer = source};
}

void handle_registry::add_window(MPI_Win window, MPI_Comm comm) {
  if (windows_.insert_or_assign(window, get_info(comm)).second) {
    protocol_.start({operation_type::passive_target});
  }
}

void handle_registry::remove_window(MPI_Win window) noexcept {
  if (windows_.erase(window) != 0) protocol_.finish({operation_type::passive_target});
}

}  // namespace doze::detail
