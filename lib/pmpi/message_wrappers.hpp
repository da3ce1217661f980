// The wrappers of sends, receives, probes and collectives.
#pragma once

#include "pmpi/call_scope.hpp"
#include "pmpi/hooks.hpp"

namespace doze::detail::wrappers {

inline call_arguments send_to(MPI_Comm comm, int peer, int tag, MPI_Count count,
                              MPI_Datatype type) {
  return {operation_type::send, comm, peer, tag, count, type};
}

inline call_arguments receive_from(MPI_Comm comm, int peer, int tag) {
  return {operation_type::receive, comm, peer, tag};
}

/// `count` and `type` matter only if the collective has a dependency, and must then be valid.
inline call_arguments collective(const collective_info& info, MPI_Comm comm, MPI_Count count = 0,
                                 MPI_Datatype type = MPI_DATATYPE_NULL, int root = MPI_PROC_NULL) {
  return {operation_type::collective, comm, root, MPI_UNDEFINED, count, type, info.dependency};
}

/// A call that is collective over `comm`, or over some of its members, and is not in the table.
inline call_arguments collective(MPI_Comm comm) { return {operation_type::collective, comm}; }

/// Of a scatter's two buffers, only one is significant at each rank.
inline call_arguments scatter(MPI_Comm comm, int root, MPI_Count send_count, MPI_Datatype send_type,
                              MPI_Count receive_count, MPI_Datatype receive_type) {
  bool is_root = false;
  with_registry([&](handle_registry& registry) {
    const auto& info = registry.get_info(comm);
    is_root = info && !info->is_inter && info->rank == root;
  });
  if (root < 0) return collective(comm);
  return is_root ? collective(collective_table::scatter, comm, send_count, send_type, root)
                 : collective(collective_table::scatter, comm, receive_count, receive_type, root);
}

inline void add_operation(blocking_call& call, const call_arguments& arguments) {
  const shared_operation& operation = call.operations[call.operation_count] = resolve(arguments);
  ++call.operation_count;
  call.peer = arguments.peer;
  call.tag = arguments.tag;
  call.byte_count = operation.byte_count;
}

template <class Real>
int block(const Real& real, const call_arguments& arguments) {
  return run_blocking(
      real, [&](blocking_call& call, handle_registry&) { add_operation(call, arguments); });
}

/// For a call that also waits for something that sends no notification.
template <class Real>
int block_externally(const Real& real, const call_arguments& arguments) {
  return run_blocking(real, [&](blocking_call& call, handle_registry&) {
    call.has_external_dependency = true;
    add_operation(call, arguments);
  });
}

/// Points `status` at a status of its own if the caller ignores it and `source` is a wildcard.
class status_substitute {
 public:
  status_substitute(MPI_Status*& status, int source) noexcept {
    if (source == MPI_ANY_SOURCE && status == MPI_STATUS_IGNORE) status = &status_;
  }
  status_substitute(const status_substitute&) = delete;
  status_substitute& operator=(const status_substitute&) = delete;

 private:
  MPI_Status status_;  // NOLINT(*-member-init): MPI writes it.
};

/// `status` is the parameter that `real` passes to MPI. `send` is the other half of MPI_Sendrecv.
template <class Real, class... Send>
int receive(const Real& real, MPI_Status*& status, const call_arguments& arguments,
            const Send&... send) {
  const status_substitute substitute{status, arguments.peer};
  return run_blocking(
      real,
      [&](blocking_call& call, handle_registry&) {
        (add_operation(call, send), ...);
        add_operation(call, arguments);
      },
      [&](blocking_call& call, handle_registry&, int code) {
        if (code == MPI_SUCCESS)
          call.source = get_message_source(call.operations[sizeof...(Send)], status);
      });
}

/// Records where the message of a matched probe is from.
inline void add_message(handle_registry& registry, MPI_Message message, MPI_Comm comm, int peer,
                        const MPI_Status* status) noexcept try {
  const int source = get_message_source(resolve(receive_from(comm, peer, 0)), status);
  if (source != shared_operation::any_member) registry.add_message(message, source);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): its receive uses timer polling.
}

/// `message` is null for MPI_Probe.
template <class Real>
int probe(const Real& real, MPI_Comm comm, int peer, int tag, const MPI_Message* message,
          MPI_Status*& status) {
  const status_substitute substitute{status, peer};
  const auto await_and_probe = [&] {
    const int code = await_message(peer, tag, comm);
    return code != MPI_SUCCESS ? code : real();
  };
  return run_blocking(
      real_call<decltype(await_and_probe)>{await_and_probe, real.name},
      [&](blocking_call& call, handle_registry&) {
        add_operation(call, {operation_type::probe, comm, peer, tag});
      },
      [&](blocking_call&, handle_registry& registry, int code) {
        if (code == MPI_SUCCESS && message != nullptr)
          add_message(registry, *message, comm, peer, status);
      });
}

/// `message` is null for MPI_Iprobe.
template <class Real>
int test_probe(const Real& real, MPI_Comm comm, int peer, const int* flag,
               const MPI_Message* message, MPI_Status*& status) {
  const status_substitute substitute{status, peer};
  return run_nonblocking(real, true, [&](handle_registry& registry, int code) {
    if (code != MPI_SUCCESS) return false;
    if (*flag == 0) engine::get().protocol.record_failed_probe();
    if (*flag != 0 && message != nullptr) add_message(registry, *message, comm, peer, status);
    return *flag == 0;
  });
}

template <class Real>
int receive_matched(const Real& real, const MPI_Message* message) {
  return run_blocking(
      real,
      [&](blocking_call& call, handle_registry& registry) {
        if (message != nullptr)
          call.operations[call.operation_count++] = registry.take_message(*message);
      },
      [&](blocking_call& call, handle_registry&, int code) {
        if (code == MPI_SUCCESS) call.source = get_message_source(call.operations[0], nullptr);
      });
}

template <class Real>
int start_matched(const Real& real, const MPI_Message* message, const MPI_Request* request) {
  // Another thread may get the handle as soon as MPI has freed it, so it is unregistered first.
  shared_operation operation;
  if (message != nullptr)
    with_registry([&](handle_registry& registry) { operation = registry.take_message(*message); });
  return run_and_update(
      real, [&](handle_registry& registry) { registry.start_request(*request, operation); });
}

/// `send` is the other half of MPI_Isendrecv.
template <class Real, class... Send>
int start(const Real& real, const MPI_Request* request, const call_arguments& arguments,
          const Send&... send) {
  return run_and_update(real, [&](handle_registry& registry) {
    registry.start_request(*request, resolve(arguments), resolve(send)...);
  });
}

template <class Real>
int create_persistent(const Real& real, const MPI_Request* request,
                      const call_arguments& arguments) {
  return run_and_update(real, [&](handle_registry& registry) {
    registry.add_persistent(*request, resolve(arguments), registry.get_info(arguments.comm));
  });
}

/// It waits until the receivers have taken all buffered messages, as a pending send does.
template <class Real>
int detach_buffer(const Real& real) {
  return block_externally(real, send_to(MPI_COMM_SELF, 0, MPI_UNDEFINED, 0, MPI_DATATYPE_NULL));
}

}  // namespace doze::detail::wrappers
