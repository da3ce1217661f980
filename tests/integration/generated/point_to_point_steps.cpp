// Steps that use sends, receives and probes.
//
// MPI_ANY_TAG with a specific source is deterministic: the receives of earlier steps were posted
// first, and the messages of later steps cannot overtake this one.
#include <algorithm>
#include <array>

#include "messages.hpp"
#include "steps.hpp"

namespace generated {
namespace {

constexpr int max_message_element_count = 1 << 20;
/// For steps with many messages, and for the buffer of MPI_Bsend.
constexpr int max_repeated_element_count = 70'000;

struct rank_pair {
  int sender;
  int receiver;
};

rank_pair draw_rank_pair(interpreter& self, const communicator& comm) {
  const int sender = self.shared.draw_element(comm.get_members());
  rank_list candidates = comm.get_peers(sender);
  std::erase(candidates, sender);
  return {sender, self.shared.draw_element(candidates)};
}

message make_data_message(interpreter& self, const communicator& comm, int peer,
                          int element_count) {
  return make_message(self, comm, peer, tag_purpose::data, element_count,
                      draw_layout_kind(self.local));
}

receive_form draw_receive_form(interpreter& self, send_mode mode) {
  if (mode == send_mode::ready) return self.local.draw_enumerator(receive_form::persistent);
  const bool avoids_matched_probe =
      mode == send_mode::synchronous && get_mpi_defects().breaks_matched_synchronous_send;
  return self.local.draw_enumerator(avoids_matched_probe ? receive_form::probe_loop
                                                         : receive_form::matched_probe_loop);
}

/// Returns the member `distance` positions after this rank, in a ring or in a line.
int get_shifted_rank(const interpreter& self, const communicator& comm, int distance,
                     bool is_ring) {
  const int size = static_cast<int>(comm.first_group.size());
  const int index = comm.get_rank(self.rank) + distance;
  if (!is_ring && (index < 0 || index >= size)) return MPI_PROC_NULL;
  return comm.first_group[static_cast<std::size_t>((index + size) % size)];
}

/// Sends a token from the first rank of `ranks` to the last, through each of the others.
void relay_token(interpreter& self, const rank_list& ranks, tag_purpose purpose) {
  const communicator& world = self.communicators.front();
  const auto position = std::ranges::find(ranks, self.rank);
  if (position != ranks.begin()) receive_token(self, world, position[-1], purpose);
  if (position + 1 != ranks.end()) send_token(self, world, position[1], purpose);
}

/// In half of the draws, inserts a rank that is not yet in `ranks` after the first one.
void insert_relay_rank(interpreter& self, rank_list& ranks) {
  rank_list others = self.communicators.front().first_group;
  std::erase_if(others, [&](int rank) { return contains_rank(ranks, rank); });
  if (others.empty() || self.shared.draw_one_in(2)) return;
  ranks.insert(ranks.begin() + 1, self.shared.draw_element(others));
}

}  // namespace

void run_transfer(interpreter& self) {
  const communicator& comm = self.draw_communicator(has_several_members);
  const auto [sender, receiver] = draw_rank_pair(self, comm);
  const send_mode mode = self.shared.draw_one_in(3) ? send_mode::standard
                                                    : self.shared.draw_enumerator(send_mode::ready);
  const int element_count =
      draw_element_count(self.shared, mode == send_mode::buffered ? max_repeated_element_count
                                                                  : max_message_element_count);
  if (!self.enter_step({sender, receiver},
                       std::format("{} send of {} words from {} to {} on {}", get_name(mode),
                                   element_count, sender, receiver, comm.name))) {
    return;
  }
  if (self.rank == sender) {
    const message outgoing = make_data_message(self, comm, receiver, element_count);
    if (mode == send_mode::ready) receive_token(self, comm, receiver, tag_purpose::ready);
    const send_form form = self.local.draw_one_in(3) ? send_form::blocking
                                                     : self.local.draw_enumerator(send_form::freed);
    return self.wait_or_defer({start_send(self, outgoing, mode, form)});
  }
  const int spare_count = self.local.draw_one_in(4) ? self.local.draw_integer(1, 5000) : 0;
  message incoming = make_data_message(self, comm, sender, element_count + spare_count);
  const int wildcard_choice = self.local.draw_integer(0, 5);
  if (wildcard_choice == 0 && !get_mpi_defects().breaks_any_source) incoming.peer = MPI_ANY_SOURCE;
  if (wildcard_choice == 1) incoming.tag = MPI_ANY_TAG;
  operation* receive = start_receive(self, incoming, draw_receive_form(self, mode));
  if (mode == send_mode::ready) send_token(self, comm, sender, tag_purpose::ready);
  self.wait_or_defer({receive});
}

void run_ping_pong(interpreter& self) {
  const communicator& comm = self.draw_communicator(has_several_members);
  const auto [first, second] = draw_rank_pair(self, comm);
  const int message_count = self.shared.draw_integer(3, 24);
  const int element_count = draw_element_count(self.shared, 5000);
  if (!self.enter_step({first, second},
                       std::format("ping-pong of {} messages of {} words between {} and {} on {}",
                                   message_count, element_count, first, second, comm.name))) {
    return;
  }
  const send_mode mode = self.local.draw_enumerator(send_mode::synchronous);
  for (int i = 0; i < message_count; ++i) {
    const message transfer =
        make_data_message(self, comm, self.rank == first ? second : first, element_count);
    if ((i % 2 == 0) == (self.rank == first)) {
      self.delay_randomly(12);
      self.wait_for({start_send(self, transfer, mode, send_form::blocking)});
    } else {
      self.wait_for({start_receive(self, transfer, receive_form::blocking)});
    }
  }
}

void run_shift(interpreter& self) {
  const communicator& comm = self.draw_communicator(is_intra_with_several_members);
  const int distance = self.shared.draw_integer(1, static_cast<int>(comm.first_group.size()) - 1);
  const bool is_ring = !self.shared.draw_one_in(3);
  const int element_count = draw_element_count(self.shared, max_message_element_count);
  if (!self.enter_step(
          comm.first_group,
          std::format("sendrecv of {} words at distance {} in a {} on {}", element_count, distance,
                      is_ring ? "ring" : "line", comm.name))) {
    return;
  }
  const message outgoing =
      make_data_message(self, comm, get_shifted_rank(self, comm, distance, is_ring), element_count);
  message incoming = make_data_message(self, comm, get_shifted_rank(self, comm, -distance, is_ring),
                                       element_count);
  const bool replaces_buffer = self.local.draw_one_in(3);
  if (replaces_buffer) incoming.payload = outgoing.payload;
  const buffer& source = outgoing.payload;
  const buffer& target = incoming.payload;
  operation& op =
      add_receive(self, replaces_buffer ? "MPI_Sendrecv_replace" : "MPI_Sendrecv", incoming);
  if (replaces_buffer) {
    MPI_Sendrecv_replace(target.data, target.count, target.type, outgoing.peer, outgoing.tag,
                         incoming.peer, incoming.tag, comm.handle, &op.status);
  } else if (self.should_use_async()) {
    op.name = "async_send_receive";
    self.async->start_send_receive(outgoing, incoming, op);
  } else {
    MPI_Sendrecv(source.data, source.count, source.type, outgoing.peer, outgoing.tag, target.data,
                 target.count, target.type, incoming.peer, incoming.tag, comm.handle, &op.status);
  }
  if (!op.is_async) op.is_complete = true;
  self.wait_for({&op});
}

void run_exchange(interpreter& self) {
  const communicator& comm = self.draw_communicator(has_several_members);
  const rank_list members = comm.get_members();
  struct planned_message : rank_pair {
    int element_count;
  };
  std::vector<planned_message> plan(static_cast<std::size_t>(self.shared.draw_integer(2, 12)));
  std::string description = std::format("nonblocking exchange on {}:", comm.name);
  for (planned_message& entry : plan) {
    entry.sender = self.shared.draw_element(members);
    entry.receiver = self.shared.draw_element(comm.get_peers(entry.sender));  // Or itself.
    entry.element_count = draw_element_count(self.shared, max_repeated_element_count);
    description += std::format(" {}>{}:{}", entry.sender, entry.receiver, entry.element_count);
  }
  if (!self.enter_step(members, description)) return;
  operation_list operations;
  for (const planned_message& entry : plan) {
    if (self.rank == entry.receiver) {
      const message incoming = make_data_message(self, comm, entry.sender, entry.element_count);
      operations.push_back(
          start_receive(self, incoming, self.local.draw_enumerator(receive_form::persistent)));
    }
    if (self.rank == entry.sender) {
      const message outgoing = make_data_message(self, comm, entry.receiver, entry.element_count);
      const send_mode mode = self.local.draw_enumerator(send_mode::synchronous);
      const send_form form = self.local.draw_element(std::array{
          send_form::nonblocking, send_form::nonblocking, send_form::persistent, send_form::freed});
      operations.push_back(start_send(self, outgoing, mode, form));
    }
  }
  self.wait_or_defer(operations);
}

void run_persistent_ring(interpreter& self) {
  const communicator& comm = self.draw_communicator(is_intra_with_several_members);
  const int round_count = self.shared.draw_integer(2, 5);
  const int element_count = draw_element_count(self.shared, max_repeated_element_count);
  if (!self.enter_step(comm.first_group,
                       std::format("{} rounds of MPI_Startall with {} words in a ring on {}",
                                   round_count, element_count, comm.name))) {
    return;
  }
  const message outgoing =
      make_data_message(self, comm, get_shifted_rank(self, comm, 1, true), element_count);
  const message incoming =
      make_data_message(self, comm, get_shifted_rank(self, comm, -1, true), element_count);
  const buffer& source = outgoing.payload;
  const buffer& target = incoming.payload;
  std::array<MPI_Request, 2> requests{};
  MPI_Recv_init(target.data, target.count, target.type, incoming.peer, incoming.tag, comm.handle,
                &requests.front());
  MPI_Send_init(source.data, source.count, source.type, outgoing.peer, outgoing.tag, comm.handle,
                &requests.back());
  for (int round = 0; round < round_count; ++round) {
    fill_words({source.data, source.word_count}, self.local.draw_bits());
    operation& receive = add_receive(self, "MPI_Startall", incoming);
    operation& send = self.add_operation("MPI_Startall");
    MPI_Startall(2, requests.data());
    receive.request = requests.front();
    send.request = requests.back();
    self.wait_for({&receive, &send});
    self.delay_randomly(16);
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

void run_fan_in(interpreter& self) {
  const communicator& comm = self.draw_communicator(is_intra_with_several_members);
  const int server = self.shared.draw_element(comm.first_group);
  const int element_count = draw_element_count(self.shared, max_repeated_element_count);
  // With both wildcards, the clients wait for a reply, or a later step's message could match.
  const bool uses_any_tag = self.shared.draw_one_in(2);
  if (!self.enter_step(comm.first_group,
                       std::format("{} receives {} words from MPI_ANY_SOURCE{} on {}", server,
                                   element_count, uses_any_tag ? " and replies" : "", comm.name))) {
    return;
  }
  if (self.rank != server) {
    const message outgoing = make_data_message(self, comm, server, element_count);
    const send_mode mode = self.local.draw_enumerator(send_mode::buffered);
    const send_form form = self.local.draw_enumerator(send_form::freed);
    self.wait_or_defer({start_send(self, outgoing, mode, form)});
    if (uses_any_tag) receive_token(self, comm, server, tag_purpose::token);
    return;
  }
  // The buffers are alike, so that the digest does not depend on which of them a message matches.
  const layout shape = self.buffers.make_layout(element_count, draw_layout_kind(self.local));
  const int tag = uses_any_tag ? MPI_ANY_TAG : self.get_tag(tag_purpose::data);
  operation_list receives;
  while (receives.size() + 1 < comm.first_group.size()) {
    const message incoming{self.buffers.make_buffer(shape, 0), MPI_ANY_SOURCE, tag, comm.handle};
    // After a plain probe, the receive names its source.
    const receive_form form = get_mpi_defects().breaks_any_source
                                  ? receive_form::probe
                                  : draw_receive_form(self, send_mode::synchronous);
    receives.push_back(start_receive(self, incoming, form));
  }
  if (!uses_any_tag) return self.wait_or_defer(receives);
  self.wait_for(receives);
  for (const int client : comm.first_group) {
    if (client != server) send_token(self, comm, client, tag_purpose::token);
  }
}

void run_flood(interpreter& self) {
  const communicator& comm = self.draw_communicator(has_several_members);
  const auto [sender, receiver] = draw_rank_pair(self, comm);
  // More messages than a transport's queue holds, but fewer than launch-ranks' FI_TCP_MAX_SAVED.
  const int message_count = self.shared.draw_integer(20, 20 << self.shared.draw_integer(1, 6));
  const int element_count = self.shared.draw_element(std::array{0, 1, 2, 16, 60, 250});
  const bool is_preposted = self.shared.draw_one_in(2);
  rank_list ranks{sender, receiver};
  insert_relay_rank(self, ranks);
  if (!self.enter_step(ranks, std::format("flood of {} {} messages of {} words, then a token, "
                                          "along {} on {}",
                                          message_count, is_preposted ? "expected" : "unexpected",
                                          element_count, ranks, comm.name))) {
    return;
  }
  operation_list operations;
  const auto start_receives = [&](receive_form form) {
    for (int i = 0; i < message_count; ++i) {
      const message incoming = make_message(self, comm, sender, tag_purpose::data, element_count);
      operations.push_back(start_receive(self, incoming, form));
    }
  };
  if (self.rank == sender) {
    // An unexpected blocking send relies on eager buffering, which every MPI has at these sizes.
    const send_mode mode = self.local.draw_one_in(5) ? send_mode::buffered : send_mode::standard;
    const send_form form = self.local.draw_element(std::array{
        send_form::blocking, send_form::blocking, send_form::nonblocking, send_form::freed});
    for (int i = 0; i < message_count; ++i) {
      const message outgoing = make_message(self, comm, receiver, tag_purpose::data, element_count);
      operations.push_back(start_send(self, outgoing, mode, form));
    }
    if (self.local.draw_one_in(2)) self.wait_for(std::exchange(operations, {}));
  }
  if (self.rank == receiver && is_preposted) start_receives(receive_form::nonblocking);
  relay_token(self, ranks, tag_purpose::token);
  if (self.rank == receiver && !is_preposted) start_receives(receive_form::blocking);
  self.wait_for(operations);
}

void run_cancellation(interpreter& self) {
  const communicator& comm = self.draw_communicator(has_several_members);
  const auto [source, receiver] = draw_rank_pair(self, comm);
  if (!self.enter_step({receiver}, std::format("{} cancels a receive from {} on {}", receiver,
                                               source, comm.name))) {
    return;
  }
  message incoming = make_data_message(self, comm, source, draw_element_count(self.local, 5000));
  if (self.local.draw_one_in(2)) incoming.peer = MPI_ANY_SOURCE;
  operation* op = start_receive(self, incoming, receive_form::nonblocking);
  self.wait_for_deferred(self.step_index + 1);
  set_current_call("a cancellation");
  if (op->is_async) {
    self.async->cancel_receive(*op);
  } else {
    MPI_Cancel(&op->request);
  }
  self.wait_for({op});
}

void run_dependency_chain(interpreter& self) {
  rank_list ranks = self.shared.draw_permutation(self.participants);
  // A rank that waits for a third rank has no pending operation with the first one.
  insert_relay_rank(self, ranks);
  if (ranks.size() < 2 || !contains_rank(ranks, self.rank)) return;
  set_current_step(std::format("after step {}: token along {}", self.step_index, ranks));
  relay_token(self, ranks, tag_purpose::chain);
}

}  // namespace generated
