// A model of an MPI library's shared-memory transport. It moves packets, but no payload.
#pragma once

#include <cstddef>
#include <list>
#include <vector>

namespace doze::simulation {

enum class transfer_protocol : unsigned char {
  eager,        ///< One packet.
  buffered,     ///< One packet, and the send is complete at once, as with MPI_Bsend.
  single_copy,  ///< A rendezvous in which the receiver copies the data, and acknowledges.
  pipelined,    ///< A rendezvous in which the sender transmits the data in several packets.
};

enum class transfer_type : unsigned char {
  send,
  receive,
  get,  ///< A passive-target access. The target's polls transmit the data.
};

struct transfer {
  transfer_type type;
  int peer;
  int tag;  ///< Unique for each message.
  transfer_protocol protocol = transfer_protocol::eager;
};

/// The transfers of a round start when all those of the previous round have completed.
using schedule = std::vector<std::vector<transfer>>;

struct request {
  const schedule* rounds = nullptr;
  std::size_t next_round = 0;
  int pending_count = 0;  ///< Transfers of the current round.

  [[nodiscard]] bool is_complete() const {
    return pending_count == 0 && next_round == rounds->size();
  }
};

struct transport_options {
  /// Packets that a rank's receive queue holds: from each sender, or from all.
  int queue_capacity = 1;
  bool has_queue_per_sender = false;
  /// Buffers of each rank. A packet holds one of its sender's until its receiver has polled it.
  int pool_size = 1;
  /// A send is complete when its data have a buffer, although the receive queue may be full.
  bool completes_queued_sends = false;
  int packets_per_poll = 1;
  int packets_per_large_message = 1;
};

class toy_mpi {
 public:
  toy_mpi(int rank_count, const transport_options& options);

  /// `operation` must stay alive until it is complete.
  void start(int rank, request& operation);
  /// Handles received packets and transmits queued ones. Returns whether it handled any, so a
  /// transmission is not an event.
  bool poll(int rank);

  /// The packets that have been transmitted or handled so far.
  [[nodiscard]] int get_progress_count() const { return progress_count_; }
  /// Whether a poll of `rank` would handle or transmit a packet.
  [[nodiscard]] bool has_work(int rank) const;

 private:
  enum class packet_type : unsigned char {
    eager_message,
    request_to_send,
    clear_to_send,
    get_request,
    fragment,
    last_packet,  // Of a transfer that has been matched.
  };

  struct packet {
    packet_type type;
    int source;
    int destination;
    int tag = 0;
    transfer_protocol protocol = transfer_protocol::eager;
    request* completes_on_send = nullptr;
    request* reply_request = nullptr;   // At the source.
    request* target_request = nullptr;  // At the destination.
    bool has_buffer = false;
  };

  struct posted_receive {
    int tag;
    request* operation;
  };

  struct endpoint {
    std::list<packet> send_queue;
    std::list<packet> receive_queue;
    std::list<packet> unexpected_messages;
    std::list<posted_receive> posted_receives;
    std::list<request*> requests;
    int free_buffer_count = 0;
  };

  endpoint& get_endpoint(int rank) { return endpoints_[static_cast<std::size_t>(rank)]; }
  void start_transfer(int rank, const transfer& step, request& operation);
  void handle_packet(const packet& received);
  void match_message(const packet& message, request& operation);
  void queue_fragments(const packet& cause, request* sender);
  void advance_requests(int rank);
  void transmit_packets(int rank);
  [[nodiscard]] bool has_queue_space(const packet& queued) const;

  transport_options options_;
  std::vector<endpoint> endpoints_;
  int progress_count_ = 0;
};

}  // namespace doze::simulation
