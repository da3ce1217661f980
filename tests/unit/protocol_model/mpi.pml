/* An MPI library and the programs that run on it, for protocol.pml.
 *
 * The receive queue of each pair of ranks holds one packet. The others stay in the sender's queue
 * until one of its polls transmits them, which is not an event. A program is a list of
 * instructions. MPI executes those between START and END in its polls.
 */

#define MAX_RANKS 3
#define MAX_INSTRUCTIONS 20
#define PAIR(source, destination) ((source) * MAX_RANKS + (destination))
#define BIT(rank) (1 << (rank))

mtype = { NO_OPERATION, SEND, RECEIVE, ONE_SIDED, BARRIER, BROADCAST, REDUCE };
mtype = {
  START,
  SEND_PACKETS,
  AWAIT_PACKETS,
  AWAIT_TRANSMISSION, /* Until the send queue for the peer is empty. */
  END,
  PROBE,              /* A call that polls once, and has no operation. */
  HALT                /* The rank stays in MPI forever. */
};

typedef instruction { mtype opcode; byte argument; byte peer }

/* These are constant during a search, so they are not part of the state. */
hidden byte rank_count;
hidden instruction instructions[MAX_RANKS * MAX_INSTRUCTIONS];
hidden byte next_index;
hidden byte cursor; /* Used only within a d_step. */

byte instruction_index[MAX_RANKS];
byte queued_count[MAX_RANKS * MAX_RANKS];
byte has_packet[MAX_RANKS]; /* A bit for each sender. */
byte handled_count[MAX_RANKS * MAX_RANKS];
byte idle_timer_count;      /* Timers that have expired since a packet was handled. */

#define CURRENT(rank) instructions[(rank) * MAX_INSTRUCTIONS + instruction_index[rank]]
#define IS_HALTED(rank) ((rank) >= rank_count || CURRENT(rank).opcode == HALT)

inline transmit_packets(sender) {
  for (cursor : 0 .. MAX_RANKS - 1) {
    if
    :: queued_count[PAIR(sender, cursor)] > 0 && !(has_packet[cursor] & BIT(sender)) ->
       queued_count[PAIR(sender, cursor)]--;
       has_packet[cursor] = has_packet[cursor] | BIT(sender)
    :: else
    fi
  }
}

inline advance_operation(rank) {
  do
  :: transmit_packets(rank);
     cursor = PAIR(CURRENT(rank).peer, rank);
     if
     :: CURRENT(rank).opcode == SEND_PACKETS ->
        cursor = PAIR(rank, CURRENT(rank).peer);
        queued_count[cursor] = queued_count[cursor] + CURRENT(rank).argument
     :: CURRENT(rank).opcode == AWAIT_PACKETS && handled_count[cursor] >= CURRENT(rank).argument ->
        handled_count[cursor] = handled_count[cursor] - CURRENT(rank).argument
     :: CURRENT(rank).opcode == AWAIT_TRANSMISSION &&
        queued_count[PAIR(rank, CURRENT(rank).peer)] == 0
     :: else -> break
     fi;
     instruction_index[rank]++
  od;
  skip
}

inline handle_packets(rank) {
  for (cursor : 0 .. MAX_RANKS - 1) {
    if
    :: has_packet[rank] & BIT(cursor) -> handled_count[PAIR(cursor, rank)]++; idle_timer_count = 0
    :: else
    fi
  }
  has_packet[rank] = 0
}

inline emit(code, value, other) {
  instructions[next_index].opcode = code;
  instructions[next_index].argument = value;
  instructions[next_index].peer = other;
  next_index++
}

inline begin_program() { next_index = rank_count * MAX_INSTRUCTIONS; rank_count++ }
inline end_program() { emit(HALT, 0, 0) }
inline begin_call(type, peer_rank) { emit(START, type, peer_rank) }
inline end_call() { emit(END, 0, 0) }
inline send_packets(peer_rank, count) { emit(SEND_PACKETS, count, peer_rank) }
inline await_packets(peer_rank, count) { emit(AWAIT_PACKETS, count, peer_rank) }
inline probe_repeatedly() { for (cursor : 1 .. 4) { emit(PROBE, 0, 0) } }

/* It is complete at once, even if its packet is still queued. */
inline send_small(destination) { begin_call(SEND, destination); send_packets(destination, 1); end_call() }
inline receive_small(source) { begin_call(RECEIVE, source); await_packets(source, 1); end_call() }

/* The script `check` reads each scenario's index and name from these lines. */
inline load_scenario(scenario) {
  if
  :: scenario == 0 -> /* small_messages */
     begin_program(); send_small(1); send_small(1); send_small(1); receive_small(1); end_program();
     begin_program(); receive_small(0); receive_small(0); receive_small(0); send_small(0); end_program()
  :: scenario == 1 -> /* two_senders */
     begin_program(); receive_small(1); receive_small(2); end_program();
     begin_program(); send_small(0); end_program();
     begin_program(); send_small(0); end_program()
  :: scenario == 2 -> /* large_message: a rendezvous, and then three fragments. */
     begin_program();
     begin_call(SEND, 1); send_packets(1, 1); await_packets(1, 1); send_packets(1, 3);
     emit(AWAIT_TRANSMISSION, 0, 1); end_call();
     end_program();
     begin_program();
     begin_call(RECEIVE, 0); await_packets(0, 1); send_packets(0, 1); await_packets(0, 3); end_call();
     end_program()
  :: scenario == 3 -> /* passive_target: the target has no operation, and replies after 3 packets. */
     begin_program();
     begin_call(ONE_SIDED, 1); send_packets(1, 3); await_packets(1, 2); end_call();
     end_program();
     begin_program(); await_packets(0, 3); send_packets(0, 2); end_program()
  :: scenario == 4 -> /* two_barriers */
     begin_program();
     begin_call(BARRIER, 0); await_packets(1, 1); send_packets(1, 1); end_call();
     begin_call(BARRIER, 0); send_packets(1, 2); await_packets(1, 1); end_call();
     end_program();
     begin_program();
     begin_call(BARRIER, 0); send_packets(0, 1); await_packets(0, 1); end_call();
     begin_call(BARRIER, 0); await_packets(0, 2); send_packets(0, 1); end_call();
     end_program()
  :: scenario == 5 -> /* broadcast: rank 1 forwards the root's data to rank 2. */
     begin_program(); begin_call(BROADCAST, 0); send_packets(1, 1); end_call(); end_program();
     begin_program();
     begin_call(BROADCAST, 0); await_packets(0, 1); send_packets(2, 1); end_call();
     end_program();
     begin_program(); begin_call(BROADCAST, 0); await_packets(1, 1); end_call(); end_program()
  :: scenario == 6 -> /* reductions: rank 1 can complete both before the root enters. */
     begin_program();
     begin_call(REDUCE, 0); await_packets(1, 2); end_call();
     begin_call(REDUCE, 0); await_packets(1, 1); end_call();
     end_program();
     begin_program();
     begin_call(REDUCE, 0); send_packets(0, 2); end_call();
     begin_call(REDUCE, 0); send_packets(0, 1); end_call();
     end_program()
  :: scenario == 7 -> /* late_receive: the receiver has polled before, and copies the data itself. */
     begin_program();
     begin_call(SEND, 1); send_packets(1, 1); await_packets(1, 1); end_call();
     end_program();
     begin_program();
     probe_repeatedly();
     begin_call(RECEIVE, 0); await_packets(0, 1); send_packets(0, 1); end_call();
     end_program()
  :: scenario == 8 -> /* late_reduction: rank 1 has polled before it enters. */
     begin_program(); begin_call(REDUCE, 0); await_packets(1, 1); end_call(); end_program();
     begin_program();
     probe_repeatedly();
     begin_call(REDUCE, 0); send_packets(0, 1); end_call();
     end_program()
  :: scenario == 9 -> /* unmatched_send: it never completes, but the exchange must end. */
     begin_program(); begin_call(SEND, 1); send_packets(1, 2); end_program();
     begin_program(); end_program()
  fi
}
