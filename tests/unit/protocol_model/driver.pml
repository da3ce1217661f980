/* The order in which a rank calls MPI and the steps of protocol.pml, as the scheduler does. */

inline run_call() { start_operation(); advance_operation(self) }

inline begin_arming() {
  if :: USES(EARLY_DOORBELL_READ) -> read_doorbell() :: else fi;
  wait_bits = WAIT_BITS;
  next_step = ARM
}

inline end_sleep() { REMOVE_BITS(timers, BIT(self)); disarm(); next_step = POLL }

proctype run_rank(byte self) {
  mtype state = POLLING;
  mtype operation = NO_OPERATION;
  byte peer, shared_peers, completed_count, completed_rooted_count;
  byte wait_bits, dependencies, seen_requesters;
  byte obsolete_handshakes = OTHERS; /* request_version != version_ */
  byte progressed_peers;             /* observed_epoch != previous_epoch */
  byte unsettled_peers;              /* observed_epoch != request_epoch */
  byte notifying_peers;              /* was_notified */
  byte wake_targets, notification_targets, signal_target;
  bool has_evidence, has_unannounced_evidence, has_new_arrival, is_new, is_retry_due;
  bool has_polled, must_read_doorbell;
  mtype next_step = CALL;

end:
  do
  :: d_step { HAS_TARGETS && signal_target == 0 -> wake_next_target() }
  :: d_step { signal_target != 0 -> write_doorbell() }
  :: d_step {
       IS_AT(CALL) ->
       if
       :: CURRENT(self).opcode == PROBE -> instruction_index[self]++; next_step = POLL
       :: !IS_BEFORE_CALL -> next_step = POLL
       :: CURRENT(self).opcode == START && USES(FENCE) -> run_call(); next_step = FLUSH
       /* Without the fence, flush() can load sleeper_count before the call's stores are visible. */
       :: CURRENT(self).opcode == START && !USES(FENCE) && sleepers == 0 && !is_new -> is_new = true
       :: else -> scratch = is_new; run_call(); is_new = !scratch; next_step = FLUSH
       fi
     }
  :: d_step {
       IS_AT(POLL) ->
       if
       :: state == OBSERVING && !USES(POLL_AFTER_OBSERVING)
       :: state == ARMED && !USES(POLL_AFTER_ARMING)
       :: else -> poll_mpi()
       fi;
       if
       :: state == POLLING || has_evidence || CURRENT(self).opcode == END ->
          has_polled = true; next_step = FLUSH
       :: else -> if :: state == OBSERVING -> begin_arming() :: else -> next_step = COMMIT fi
       fi
     }
  :: d_step {
       IS_AT(FLUSH) ->
       report_evidence();
       select_targets();
       wake_targets_if_atomic();
       if
       :: CURRENT(self).opcode == END -> forget_operation(); next_step = CALL
       :: IS_BEFORE_CALL -> next_step = CALL
       :: else -> next_step = (has_polled -> OBSERVE : POLL)
       fi;
       has_polled = false
     }
  :: d_step {
       IS_AT(OBSERVE) ->
       observe_dependencies();
       if :: dependencies != 0 -> next_step = POLL :: else -> begin_arming() fi
     }
  :: d_step {
       IS_AT(ARM) ->
       slot_state[self] = (USES(ASLEEP_BIT) -> ASLEEP : 0) | wait_bits;
       ADD_BITS(sleepers, BIT(self));
       state = ARMED;
       if
       :: dependencies != 0 && !has_atomic_wakeups -> next_step = SEND_REQUESTS
       :: else -> request_polls(); wake_targets_if_atomic(); next_step = POLL
       fi
     }
  :: d_step { IS_AT(SEND_REQUESTS) -> request_polls(); next_step = POLL }
  :: d_step {
       IS_AT(COMMIT) ->
       commit_sleep();
       next_step = (state == SLEEPING -> SLEEP : POLL)
     }
  :: d_step { IS_AT(SLEEP) && must_read_doorbell -> read_doorbell() } /* If that was omitted. */
  :: d_step {
       IS_AT(SLEEP) && !must_read_doorbell && doorbells & BIT(self) ->
       must_read_doorbell = true;
       end_sleep()
     }
  :: atomic {
       timeout && timers & BIT(self) ->
       d_step { idle_timer_count++; assert(idle_timer_count <= MAX_IDLE_TIMERS); end_sleep() }
     }
  od
}

init {
  atomic {
    c_code {
      scenario_index = atoi(getenv("SCENARIO_INDEX"));
      omitted_step = atoi(getenv("OMITTED_STEP"));
      has_atomic_wakeups = atoi(getenv("HAS_ATOMIC_WAKEUPS"));
    };
    d_step { load_scenario(scenario_index) };
    run run_rank(0);
    run run_rank(1);
    if :: rank_count > 2 -> run run_rank(2) :: else fi
  };
  /* Every rank sleeps, with no timer. */
  timeout && timers == 0;
  assert(IS_HALTED(0) && IS_HALTED(1) && IS_HALTED(2))
}
