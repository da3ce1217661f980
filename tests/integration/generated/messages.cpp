#include "messages.hpp"

#include <array>

#include "mpi_defects.hpp"

namespace generated {
namespace {

struct send_calls {
  const char* mode_name;
  const char* blocking_name;
  decltype(&MPI_Send) blocking;
  decltype(&MPI_Isend) nonblocking;
  decltype(&MPI_Send_init) persistent;
};

const send_calls& get_send_calls(send_mode mode) {
  static constexpr std::array<send_calls, 4> table{{
      {"standard", "MPI_Send", MPI_Send, MPI_Isend, MPI_Send_init},
      {"synchronous", "MPI_Ssend", MPI_Ssend, MPI_Issend, MPI_Ssend_init},
      {"buffered", "MPI_Bsend", MPI_Bsend, MPI_Ibsend, MPI_Bsend_init},
      {"ready", "MPI_Rsend", MPI_Rsend, MPI_Irsend, MPI_Rsend_init},
  }};
  return table.at(static_cast<std::size_t>(mode));
}

operation& add_transfer(interpreter& self, const char* name, operation_kind kind,
                        const message& transfer) {
  operation& op = self.add_operation(name);
  op.kind = kind;
  op.comm = transfer.comm;
  op.peer = transfer.peer;
  return op;
}

/// Returns false if doze has no operation for `mode` and `form`.
bool try_async_send(interpreter& self, const message& outgoing, send_mode mode, send_form form,
                    operation& op) {
  if (mode == send_mode::standard && form == send_form::persistent) {
    op.name = "async_start of a send";
    self.async->start_persistent(outgoing, op);
    return true;
  }
  if (mode > send_mode::synchronous || form > send_form::nonblocking) return false;
  op.name = mode == send_mode::synchronous ? "async_send_synchronous" : "async_send";
  self.async->start_send(outgoing, mode == send_mode::synchronous, op);
  if (form == send_form::blocking) self.async->wait_for(op);
  return true;
}

MPI_Status probe_message(interpreter& self, const message& incoming, receive_form form) {
  if (self.should_use_async()) return self.async->probe_message(incoming);
  MPI_Status status{};
  if (form == receive_form::probe) {
    set_current_call("MPI_Probe");
    MPI_Probe(incoming.peer, incoming.tag, incoming.comm, &status);
    return status;
  }
  set_current_call("MPI_Iprobe");
  poll_until([&] {
    int is_found = 0;
    MPI_Iprobe(incoming.peer, incoming.tag, incoming.comm, &is_found, &status);
    return is_found != 0;
  });
  return status;
}

MPI_Status receive_matched(interpreter& self, const message& incoming, receive_form form) {
  const buffer& payload = incoming.payload;
  const bool is_blocking = form == receive_form::matched_probe;
  if (self.should_use_async()) {
    return is_blocking && payload.type == MPI_UNSIGNED ? self.async->receive_unsized(incoming)
                                                       : self.async->receive_matched(incoming);
  }
  MPI_Message matched = MPI_MESSAGE_NULL;
  MPI_Status status{};
  if (is_blocking) {
    set_current_call("MPI_Mprobe");
    MPI_Mprobe(incoming.peer, incoming.tag, incoming.comm, &matched, &status);
    set_current_call("MPI_Mrecv");
    MPI_Mrecv(payload.data, payload.count, payload.type, &matched, &status);
    return status;
  }
  set_current_call("MPI_Improbe");
  poll_until([&] {
    int is_found = 0;
    MPI_Improbe(incoming.peer, incoming.tag, incoming.comm, &is_found, &matched, &status);
    return is_found != 0;
  });
  MPI_Request request = MPI_REQUEST_NULL;
  set_current_call("MPI_Imrecv and MPI_Wait");
  MPI_Imrecv(payload.data, payload.count, payload.type, &matched, &request);
  MPI_Wait(&request, &status);
  return status;
}

void post_receive(interpreter& self, const message& incoming, receive_form form, operation& op) {
  const auto& [payload, source, tag, comm] = incoming;
  if (self.should_use_async()) {
    if (form == receive_form::persistent) {
      op.name = "async_start of a receive";
      return self.async->start_persistent(incoming, op);
    }
    op.name = "async_receive";
    self.async->start_receive(incoming, op);
    if (form == receive_form::blocking) self.async->wait_for(op);
  } else if (form == receive_form::blocking) {
    set_current_call("MPI_Recv");
    MPI_Recv(payload.data, payload.count, payload.type, source, tag, comm, &op.status);
    op.is_complete = true;
  } else if (form == receive_form::persistent) {
    MPI_Recv_init(payload.data, payload.count, payload.type, source, tag, comm, &op.request);
    MPI_Start(&op.request);
    op.is_persistent = true;
  } else {
    MPI_Irecv(payload.data, payload.count, payload.type, source, tag, comm, &op.request);
  }
}

std::uint64_t hash_receive(const buffer& payload, const operation& op) {
  int is_cancelled = 1;
  if (!op.is_cancelled) MPI_Test_cancelled(&op.status, &is_cancelled);
  std::uint64_t hash = combine_hashes(hash_buffer(payload), is_cancelled != 0 ? 1 : 0);
  // Some MPIs do not set the status of a nonblocking receive from MPI_PROC_NULL as specified.
  if (is_cancelled != 0 || op.peer == MPI_PROC_NULL || get_mpi_defects().breaks_statuses)
    return hash;
  int element_count = 0;
  MPI_Get_count(&op.status, MPI_UNSIGNED, &element_count);
  for (const int field : {op.status.MPI_SOURCE, op.status.MPI_TAG, element_count}) {
    hash = combine_hashes(hash, static_cast<unsigned>(field));
  }
  return hash;
}

}  // namespace

const char* get_name(send_mode mode) { return get_send_calls(mode).mode_name; }

message make_message(interpreter& self, const communicator& comm, int peer, tag_purpose purpose,
                     int element_count, layout_kind kind) {
  return {self.make_buffer(element_count, kind), comm.get_rank(peer), self.get_tag(purpose),
          comm.handle};
}

operation* start_send(interpreter& self, const message& outgoing, send_mode mode, send_form form) {
  operation& op = add_transfer(self, "a nonblocking send", operation_kind::send, outgoing);
  if (self.should_use_async() && try_async_send(self, outgoing, mode, form, op)) return &op;
  const auto& [payload, peer, tag, comm] = outgoing;
  const send_calls& calls = get_send_calls(mode);
  if (form == send_form::blocking) {
    set_current_call(calls.blocking_name);
    calls.blocking(payload.data, payload.count, payload.type, peer, tag, comm);
  } else if (form == send_form::persistent) {
    calls.persistent(payload.data, payload.count, payload.type, peer, tag, comm, &op.request);
    MPI_Start(&op.request);
    op.is_persistent = true;
  } else {
    calls.nonblocking(payload.data, payload.count, payload.type, peer, tag, comm, &op.request);
    if (form == send_form::freed) MPI_Request_free(&op.request);
  }
  op.is_complete = op.request == MPI_REQUEST_NULL;
  return &op;
}

operation& add_receive(interpreter& self, const char* name, const message& incoming) {
  operation& op = add_transfer(self, name, operation_kind::receive, incoming);
  op.hash_result = [payload = incoming.payload](const operation& completed) {
    return hash_receive(payload, completed);
  };
  return op;
}

operation* start_receive(interpreter& self, const message& incoming, receive_form form) {
  operation& op = add_receive(self, "a nonblocking receive", incoming);
  if (form >= receive_form::matched_probe) {
    op.status = receive_matched(self, incoming, form);
    op.is_complete = true;
  } else if (form >= receive_form::probe) {
    const MPI_Status status = probe_message(self, incoming, form);
    self.delay_randomly(16);
    post_receive(self, {incoming.payload, status.MPI_SOURCE, status.MPI_TAG, incoming.comm},
                 receive_form::blocking, op);
  } else {
    post_receive(self, incoming, form, op);
  }
  return &op;
}

void send_token(interpreter& self, const communicator& comm, int destination, tag_purpose purpose) {
  const message token = make_message(self, comm, destination, purpose, 1);
  self.wait_for({start_send(self, token, send_mode::standard, send_form::blocking)});
}

void receive_token(interpreter& self, const communicator& comm, int source, tag_purpose purpose) {
  const message token = make_message(self, comm, source, purpose, 1);
  self.wait_for({start_receive(self, token, receive_form::blocking)});
}

}  // namespace generated
