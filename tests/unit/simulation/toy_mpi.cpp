#include "unit/simulation/toy_mpi.hpp"

#include <algorithm>
#include <utility>

namespace doze::simulation {

toy_mpi::toy_mpi(int rank_count, const transport_options& options)
    : options_(options), endpoints_(static_cast<std::size_t>(rank_count)) {
  for (endpoint& each : endpoints_) each.free_buffer_count = options.pool_size;
}

void toy_mpi::start(int rank, request& operation) {
  get_endpoint(rank).requests.push_back(&operation);
  advance_requests(rank);
}

bool toy_mpi::poll(int rank) {
  std::list<packet>& queue = get_endpoint(rank).receive_queue;
  const bool has_event = !queue.empty();
  for (int i = 0; i < options_.packets_per_poll && !queue.empty(); ++i) {
    const packet received = queue.front();
    queue.pop_front();
    ++get_endpoint(received.source).free_buffer_count;
    ++progress_count_;
    handle_packet(received);
  }
  advance_requests(rank);
  return has_event;
}

bool toy_mpi::has_work(int rank) const {
  const endpoint& own = endpoints_[static_cast<std::size_t>(rank)];
  return !own.receive_queue.empty() ||
         std::ranges::any_of(own.send_queue, [&](const packet& queued) {
           return (queued.has_buffer || own.free_buffer_count > 0) && has_queue_space(queued);
         });
}

void toy_mpi::start_transfer(int rank, const transfer& step, request& operation) {
  using enum packet_type;
  endpoint& own = get_endpoint(rank);
  ++operation.pending_count;
  if (step.type == transfer_type::receive) {
    const auto message = std::ranges::find(own.unexpected_messages, step.tag, &packet::tag);
    if (message == own.unexpected_messages.end()) {
      own.posted_receives.push_back({step.tag, &operation});
    } else {
      match_message(*message, operation);
      own.unexpected_messages.erase(message);
    }
    return;
  }
  packet first{eager_message, rank, step.peer, step.tag, step.protocol};
  if (step.type == transfer_type::get || step.protocol >= transfer_protocol::single_copy) {
    first.type = step.type == transfer_type::get ? get_request : request_to_send;
    first.reply_request = &operation;
  } else if (step.protocol == transfer_protocol::eager) {
    first.completes_on_send = &operation;
  } else {
    --operation.pending_count;
  }
  own.send_queue.push_back(first);
}

void toy_mpi::handle_packet(const packet& received) {
  using enum packet_type;
  endpoint& own = get_endpoint(received.destination);
  switch (received.type) {
    case eager_message:
    case request_to_send: {
      const auto posted =
          std::ranges::find(own.posted_receives, received.tag, &posted_receive::tag);
      if (posted == own.posted_receives.end()) return own.unexpected_messages.push_back(received);
      match_message(received, *posted->operation);
      own.posted_receives.erase(posted);
      break;
    }
    case clear_to_send:
    case get_request: return queue_fragments(received, received.target_request);
    case fragment: break;
    case last_packet: --received.target_request->pending_count;
  }
}

void toy_mpi::match_message(const packet& message, request& operation) {
  const bool is_pipelined = message.protocol == transfer_protocol::pipelined;
  if (!is_pipelined) --operation.pending_count;
  if (message.type == packet_type::eager_message) return;
  get_endpoint(message.destination)
      .send_queue.push_back(
          {.type = is_pipelined ? packet_type::clear_to_send : packet_type::last_packet,
           .source = message.destination,
           .destination = message.source,
           .reply_request = &operation,
           .target_request = message.reply_request});
}

/// Queues the data that `cause` asks for. `sender` is null at the target of a one-sided access.
void toy_mpi::queue_fragments(const packet& cause, request* sender) {
  const bool is_large =
      cause.type == packet_type::clear_to_send || cause.protocol >= transfer_protocol::single_copy;
  packet data{packet_type::fragment, cause.destination, cause.source};
  std::list<packet>& queue = get_endpoint(cause.destination).send_queue;
  for (int i = 1; is_large && i < options_.packets_per_large_message; ++i) queue.push_back(data);
  data.type = packet_type::last_packet;
  data.completes_on_send = sender;
  data.target_request = cause.reply_request;
  queue.push_back(data);
}

void toy_mpi::advance_requests(int rank) {
  std::list<request*>& requests = get_endpoint(rank).requests;
  for (bool has_started_round = true; std::exchange(has_started_round, false);) {
    transmit_packets(rank);
    for (request* operation : requests) {
      if (operation->pending_count != 0 || operation->is_complete()) continue;
      for (const transfer& step : (*operation->rounds)[operation->next_round++]) {
        start_transfer(rank, step, *operation);
      }
      has_started_round = true;
    }
  }
  requests.remove_if([](const request* operation) { return operation->is_complete(); });
}

// Packets get their buffers in order, so those for one destination also stay in order.
void toy_mpi::transmit_packets(int rank) {
  endpoint& own = get_endpoint(rank);
  for (auto next = own.send_queue.begin(); next != own.send_queue.end();) {
    const auto queued = next++;
    const bool has_space = has_queue_space(*queued);
    if (!has_space && !options_.completes_queued_sends) continue;
    if (!queued->has_buffer) {
      if (own.free_buffer_count == 0) return;
      --own.free_buffer_count;
      queued->has_buffer = true;
      if (queued->completes_on_send != nullptr) --queued->completes_on_send->pending_count;
    }
    if (!has_space) continue;
    std::list<packet>& receive_queue = get_endpoint(queued->destination).receive_queue;
    receive_queue.splice(receive_queue.end(), own.send_queue, queued);
    ++progress_count_;
  }
}

bool toy_mpi::has_queue_space(const packet& queued) const {
  int count = 0;
  for (const packet& other :
       endpoints_[static_cast<std::size_t>(queued.destination)].receive_queue) {
    count += !options_.has_queue_per_sender || other.source == queued.source ? 1 : 0;
  }
  return count < options_.queue_capacity;
}

}  // namespace doze::simulation
