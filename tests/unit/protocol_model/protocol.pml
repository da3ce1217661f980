/* The wake-up protocol of lib/mpi/wakeup, for the Spin model checker. The script `check` runs it.
 *
 * Ranks have exact events and no fallback timeout, so a lost wake-up is a deadlock. Each d_step is
 * atomic, and other ranks can run between any two. A rank sleeps as early as it may, and the timer
 * for a busy peer expires only when no rank can run. Counters that are only compared for equality
 * are replaced by one bit for each peer. Buffer pools, inexact events and livelocks are left
 * to ../simulation.
 *
 * The environment selects the programs, and one step to omit, so that one verifier serves all runs.
 */
#include "mpi.pml"

/* The steps that can be omitted. The script `check` reads these lines. */
#define FENCE 1
#define DOORBELL_WRITE 2
#define EARLY_DOORBELL_READ 3
#define ASLEEP_BIT 4
#define POLL_AFTER_ARMING 5
#define DESTINATION_NOTIFICATION 6
#define DEPENDENT_NOTIFICATION 7
#define REQUEST 8
#define REQUEST_WAKEUP 9
#define REPLY_WAKEUP 10
#define EPOCH_COMPARISON 11
#define POLL_AFTER_OBSERVING 12
#define REQUEST_CHECK 13
#define ARRIVAL_NOTIFICATION 14
#define COLLECTIVE_NOTIFICATION 15
#define DEPENDENCY_CHECK 16
#define RETRY 17
#define VERSION_COMPARISON 18
#define SECOND_POLL 19
#define USES(step) (omitted_step != step)

hidden byte omitted_step;
hidden byte scenario_index;
hidden byte has_atomic_wakeups; /* Reduces the states of the larger scenarios. */
hidden byte scratch; /* Used only within a d_step. */

/* slot::state */
#define ASLEEP 1
#define WOKEN 2
#define NOTIFIED 4
#define AWAITS_ARRIVAL 8
#define IN_COLLECTIVE 16
#define IN_ONE_SIDED 32

/* The shared segment. A set of ranks is a bit mask. */
byte slot_state[MAX_RANKS];
byte sleepers;
byte dependents[MAX_RANKS];
byte requesters[MAX_RANKS];
byte unreceived_count[MAX_RANKS * MAX_RANKS]; /* sent_counts - received_counts */
byte entered_count[MAX_RANKS];
byte entered_as_root_count;
byte advanced_epochs[MAX_RANKS]; /* Peers whose epoch differs from this rank's observed_epoch. */
byte doorbells;                  /* Those that are readable. */
byte timers;                     /* Ranks that sleep with a timer. */

mtype = { POLLING, OBSERVING, ARMED, SLEEPING };
mtype = { CALL, POLL, FLUSH, OBSERVE, ARM, SEND_REQUESTS, COMMIT, SLEEP };

#define MAX_IDLE_TIMERS 4
#define IS_BEFORE_CALL (CURRENT(self).opcode == START || CURRENT(self).opcode == PROBE)
#define HAS_TARGETS ((wake_targets | notification_targets) != 0)
#define IS_AT(step) (next_step == step && !HAS_TARGETS && signal_target == 0)
#define OTHERS ((BIT(rank_count) - 1) & ~BIT(self))
#define IS_COLLECTIVE (operation == BARRIER || operation == BROADCAST || operation == REDUCE)
#define HAS_ENTERED(rank) ((rank) >= rank_count || entered_count[rank] > completed_count)
#define IS_GATED                                                                        \
  ((operation == BARRIER && !(HAS_ENTERED(0) && HAS_ENTERED(1) && HAS_ENTERED(2))) ||   \
   (operation == BROADCAST && entered_as_root_count <= completed_rooted_count))
#define WAIT_BITS                                                  \
  (IS_COLLECTIVE -> (IS_GATED -> AWAITS_ARRIVAL : IN_COLLECTIVE)   \
                  : (operation == ONE_SIDED -> IN_ONE_SIDED : 0))
#define UNCONFIRMED_BIT(rank) (unreceived_count[PAIR(self, rank)] > 0 -> BIT(rank) : 0)
#define UNCONFIRMED (UNCONFIRMED_BIT(0) | UNCONFIRMED_BIT(1) | UNCONFIRMED_BIT(2))
#define STATE_BIT(rank, bits) (slot_state[rank] & (bits) -> BIT(rank) : 0)
#define RANKS_IN(bits) (OTHERS & (STATE_BIT(0, bits) | STATE_BIT(1, bits) | STATE_BIT(2, bits)))
#define REQUEST_BIT(rank) (requesters[rank] & BIT(self) -> BIT(rank) : 0)
#define OPEN_REQUESTS (REQUEST_BIT(0) | REQUEST_BIT(1) | REQUEST_BIT(2))

#define ADD_BITS(set, bits) set = set | (bits)
#define REMOVE_BITS(set, bits) set = set & ~(bits)

/* operation_tracker::list_dependencies() */
inline list_dependencies(result) {
  if
  :: operation == SEND || operation == ONE_SIDED -> result = BIT(peer) | UNCONFIRMED
  :: operation == RECEIVE && unreceived_count[PAIR(peer, self)] > 0 -> result = BIT(peer)
  :: IS_COLLECTIVE && !IS_GATED -> result = OTHERS
  :: else -> result = 0
  fi
}

/* wakeup_protocol::wake() for the first rank in wake_targets or notification_targets. */
inline wake_next_target() {
  scratch = wake_targets | notification_targets;
  cursor = (scratch & 1 -> 0 : (scratch & 2 -> 1 : 2));
  scratch = WOKEN | (notification_targets & BIT(cursor) -> NOTIFIED : 0);
  if
  :: slot_state[cursor] & ASLEEP ->
     slot_state[cursor] = scratch;
     signal_target = (USES(DOORBELL_WRITE) -> BIT(cursor) : 0)
  :: slot_state[cursor] == WOKEN -> slot_state[cursor] = scratch
  :: else
  fi;
  REMOVE_BITS(wake_targets, BIT(cursor));
  REMOVE_BITS(notification_targets, BIT(cursor))
}

inline write_doorbell() { ADD_BITS(doorbells, signal_target); signal_target = 0 }

/* Otherwise each change of a peer's state and each write is a step of its own. */
inline wake_targets_if_atomic() {
  do
  :: has_atomic_wakeups && HAS_TARGETS -> wake_next_target(); write_doorbell()
  :: else -> break
  od;
  skip
}

inline publish_epoch() {
  for (cursor : 0 .. MAX_RANKS - 1) {
    if :: OTHERS & BIT(cursor) -> ADD_BITS(advanced_epochs[cursor], BIT(self)) :: else fi
  }
  obsolete_handshakes = OTHERS;
  has_unannounced_evidence = true
}

/* The part of flush() after its fence. */
inline select_targets() {
  if
  :: sleepers != 0 && has_evidence ->
     scratch = dependents[self] & (shared_peers | UNCONFIRMED);
     REMOVE_BITS(dependents[self], scratch);
     notification_targets = RANKS_IN(IN_ONE_SIDED) | (USES(DEPENDENT_NOTIFICATION) -> scratch : 0);
     if
     :: operation == SEND || operation == ONE_SIDED ->
        ADD_BITS(notification_targets, (is_new && USES(DESTINATION_NOTIFICATION) -> BIT(peer) : 0))
     :: IS_COLLECTIVE && USES(COLLECTIVE_NOTIFICATION) ->
        ADD_BITS(notification_targets, RANKS_IN(IN_COLLECTIVE))
     :: else
     fi
  :: else
  fi;
  if
  :: sleepers != 0 && IS_COLLECTIVE && has_new_arrival ->
     has_new_arrival = false;
     scratch = (!IS_GATED && USES(ARRIVAL_NOTIFICATION) -> RANKS_IN(AWAITS_ARRIVAL) : 0);
     ADD_BITS(notification_targets, scratch)
  :: else
  fi;
  if
  :: has_polled ->
     scratch = requesters[self];
     wake_targets = (USES(REPLY_WAKEUP) -> scratch : 0);
     REMOVE_BITS(requesters[self], (USES(SECOND_POLL) -> seen_requesters : scratch));
     seen_requesters = requesters[self]
  :: else
  fi;
  has_evidence = false;
  is_new = false
}

inline disarm() {
  if
  :: state == ARMED || state == SLEEPING ->
     scratch = slot_state[self];
     slot_state[self] = 0;
     REMOVE_BITS(sleepers, BIT(self));
     must_read_doorbell = must_read_doorbell || (scratch & WOKEN);
     is_retry_due = state == SLEEPING && !(scratch & WOKEN);
     if
     :: scratch & NOTIFIED ->
        obsolete_handshakes = OTHERS;
        has_new_arrival = has_new_arrival || wait_bits == AWAITS_ARRIVAL
     :: else
     fi
  :: else
  fi;
  wait_bits = 0;
  dependencies = 0;
  state = POLLING
}

inline start_operation() {
  operation = CURRENT(self).argument;
  peer = CURRENT(self).peer;
  instruction_index[self]++;
  has_evidence = true;
  is_new = true;
  shared_peers = (IS_COLLECTIVE -> 0 : BIT(peer));
  if
  :: operation == SEND -> unreceived_count[PAIR(self, peer)]++
  :: operation == BARRIER -> entered_count[self]++; has_new_arrival = true
  :: operation == BROADCAST && peer == self -> entered_as_root_count++; has_new_arrival = true
  :: else
  fi
}

/* The operation still counts for the next flush, so forget_operation() comes after that. */
inline finish_operation() {
  if
  :: operation == RECEIVE -> unreceived_count[PAIR(peer, self)]--
  :: operation == BARRIER -> completed_count++; operation = REDUCE /* It has no gate any more. */
  :: operation == BROADCAST -> completed_rooted_count++; operation = REDUCE
  :: else
  fi;
  has_evidence = true
}

inline forget_operation() {
  instruction_index[self]++;
  operation = NO_OPERATION;
  peer = 0;
  shared_peers = 0
}

inline poll_mpi() {
  has_evidence = has_packet[self] != 0;
  handle_packets(self);
  advance_operation(self)
}

inline report_evidence() {
  if :: CURRENT(self).opcode == END -> finish_operation() :: else fi;
  if :: has_evidence -> disarm(); publish_epoch() :: else fi
}

inline observe_dependencies() {
  list_dependencies(dependencies);
  scratch = advanced_epochs[self] & dependencies;
  ADD_BITS(progressed_peers, scratch);
  ADD_BITS(unsettled_peers, scratch);
  REMOVE_BITS(advanced_epochs[self], scratch);
  state = OBSERVING
}

inline read_doorbell() {
  if :: must_read_doorbell -> REMOVE_BITS(doorbells, BIT(self)) :: else fi;
  must_read_doorbell = false
}

/* The loop of arm(). */
inline request_polls() {
  for (cursor : 0 .. MAX_RANKS - 1) {
    if
    :: dependencies & BIT(cursor) && !(dependents[cursor] & BIT(self)) ->
       ADD_BITS(dependents[cursor], BIT(self));
       ADD_BITS(notifying_peers, BIT(cursor))
    :: else
    fi
  }
  scratch = notifying_peers | (USES(VERSION_COMPARISON) -> obsolete_handshakes : 0) |
         (is_retry_due && USES(RETRY) -> unsettled_peers & ~progressed_peers : 0);
  scratch = scratch & dependencies & ~OPEN_REQUESTS;
  REMOVE_BITS(obsolete_handshakes, (USES(VERSION_COMPARISON) -> scratch : dependencies));
  REMOVE_BITS(unsettled_peers, scratch);
  for (cursor : 0 .. MAX_RANKS - 1) {
    if :: scratch & BIT(cursor) && USES(REQUEST) -> ADD_BITS(requesters[cursor], BIT(self)) :: else fi
  }
  scratch = (progressed_peers & dependencies -> dependencies : dependencies & OPEN_REQUESTS);
  if
  :: !USES(REQUEST_WAKEUP)
  :: USES(REQUEST_WAKEUP) && has_unannounced_evidence -> notification_targets = scratch
  :: else -> wake_targets = scratch
  fi;
  REMOVE_BITS(progressed_peers, dependencies);
  notifying_peers = 0;
  has_unannounced_evidence = false;
  is_retry_due = false
}

inline commit_sleep() {
  list_dependencies(scratch);
  if
  :: (!(slot_state[self] & ASLEEP) && USES(ASLEEP_BIT)) ||
     (WAIT_BITS != wait_bits && USES(DEPENDENCY_CHECK)) ||
     (requesters[self] != 0 && USES(REQUEST_CHECK)) ||
     (scratch & ~dependencies && USES(DEPENDENCY_CHECK)) -> disarm()
  :: else ->
     scratch = scratch & dependencies & ~OPEN_REQUESTS &
            (obsolete_handshakes |
             (USES(EPOCH_COMPARISON) -> unsettled_peers | advanced_epochs[self] : 0));
     ADD_BITS(timers, (scratch != 0 -> BIT(self) : 0));
     state = SLEEPING
  fi
}

#include "driver.pml"
