// One send or receive, in each form that MPI and doze have for it.
#pragma once

#include "interpreter.hpp"

namespace generated {

enum class send_mode : std::uint8_t { standard, synchronous, buffered, ready };
enum class send_form : std::uint8_t { blocking, nonblocking, persistent, freed };

enum class receive_form : std::uint8_t {
  nonblocking,
  persistent,
  blocking,
  probe,
  probe_loop,
  matched_probe,
  matched_probe_loop,
};

const char* get_name(send_mode mode);

/// `peer` is a rank in MPI_COMM_WORLD, or MPI_PROC_NULL.
message make_message(interpreter& self, const communicator& comm, int peer, tag_purpose purpose,
                     int element_count, layout_kind kind = layout_kind::contiguous);

/// Each returns an operation that must be passed to a wait, even if it is already complete.
operation* start_send(interpreter& self, const message& outgoing, send_mode mode, send_form form);
operation* start_receive(interpreter& self, const message& incoming, receive_form form);

/// Adds a receive whose buffer and status go into the digest. The caller initiates it.
operation& add_receive(interpreter& self, const char* name, const message& incoming);

/// A blocking transfer of one word.
void send_token(interpreter& self, const communicator& comm, int destination, tag_purpose purpose);
void receive_token(interpreter& self, const communicator& comm, int source, tag_purpose purpose);

}  // namespace generated
