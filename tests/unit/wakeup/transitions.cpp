// The states of one process.
#include "unit/wakeup/protocol_fixture.hpp"

namespace doze::detail {

TEST_CASE_FIXTURE(protocol_fixture, "a process with no dependency arms in one step") {
  wakeup_protocol& protocol = rank0.protocol;
  start(rank0, make_receive(1));
  CHECK(protocol.get_state() == state::polling);
  const std::uint64_t generation = protocol.get_generation();

  protocol.prepare_sleep(host.now);
  CHECK(protocol.get_state() == state::armed);
  CHECK(protocol.get_generation() == generation + 1);
  CHECK(rank1.protocol.sees_sleepers());

  CHECK(is_long(commit(rank0).value()));
  CHECK(protocol.get_state() == state::sleeping);
  CHECK(protocol.get_generation() == generation + 1);
  CHECK(is_long(commit(rank0).value()));  // As a second thread does.

  end_sleep(rank0);
  CHECK(protocol.get_state() == state::polling);
  CHECK(protocol.get_generation() == generation + 2);
  CHECK(!protocol.was_woken_by_peer());
  CHECK(!rank1.protocol.sees_sleepers());
}

TEST_CASE_FIXTURE(protocol_fixture, "a process with a dependency observes it before it arms") {
  start(rank0, make_send(1));
  rank0.protocol.prepare_sleep(host.now);
  CHECK(rank0.protocol.get_state() == state::observing);
  CHECK(!rank1.protocol.sees_sleepers());
  CHECK(!host.get_slot(rank1).requesters.contains(host.segment.find_slot(0)));
  rank0.protocol.prepare_sleep(host.now);
  CHECK(rank0.protocol.get_state() == state::armed);
  CHECK(host.get_slot(rank1).requesters.contains(host.segment.find_slot(0)));
}

TEST_CASE_FIXTURE(protocol_fixture, "evidence and cancel_sleep return each state to polling") {
  wakeup_protocol& protocol = rank0.protocol;
  const shared_operation access{.type = operation_type::one_sided, .peer = 1};
  const auto check_each_state = [&](auto interrupt) {
    for (const state initial_state : {state::observing, state::armed, state::sleeping}) {
      start(rank0, access);
      while (protocol.get_state() < std::min(initial_state, state::armed)) {
        protocol.prepare_sleep(host.now);
      }
      if (initial_state == state::sleeping) commit(rank0);
      REQUIRE(protocol.get_state() == initial_state);
      rank0.interruption_count = 0;
      interrupt();
      CHECK(protocol.get_state() == state::polling);
      CHECK(rank0.interruption_count == (initial_state == state::observing ? 0 : 1));
      CHECK(host.get_slot(rank0).state.load() == 0);
      CHECK(host.segment.header->sleeper_count.load() == 0);
      CHECK(host.segment.header->one_sided_sleeper_count.load() == 0);
    }
  };
  check_each_state([&] { protocol.record_event(); });
  check_each_state([&] { protocol.start(make_receive(2)); });
  check_each_state([&] { protocol.start({.type = operation_type::probe, .peer = 2}); });
  check_each_state([&] { protocol.finish(access); });
  check_each_state([&] { protocol.cancel_sleep(); });
}

TEST_CASE_FIXTURE(protocol_fixture, "commit_sleep refuses after a change since arming") {
  start(rank0, make_receive(1));
  SUBCASE("a signal") {
    arm(rank0);
    execute(rank2, make_send(0));
  }
  SUBCASE("a message that is announced and not yet flushed") {
    arm(rank0);
    rank1.protocol.start(make_send(0));
  }
  SUBCASE("a request that has not been served") {
    start(rank2, make_send(0));
    sleep(rank2);
    arm(rank0);
  }
  SUBCASE("an arrival that is not yet flushed") {
    for (simulated_process* member : {&rank0, &rank1, &rank2})
      start(*member, make_barrier(*member));
    arm(rank0);
    rank3.protocol.start(make_barrier(rank3));
  }
  CHECK(!commit(rank0));
  CHECK(rank0.protocol.get_state() == state::polling);
}

TEST_CASE_FIXTURE(protocol_fixture, "end_sleep of an earlier generation changes no state") {
  sleep(rank0);
  const std::uint64_t generation = rank0.protocol.get_generation();
  resume(rank0);
  rank0.protocol.end_sleep(generation, false, true);
  CHECK(rank0.protocol.get_state() == state::sleeping);
}

TEST_CASE_FIXTURE(protocol_fixture,
                  "the doorbell is read once after a signal, before the next sleep") {
  sleep(rank0);
  resume(rank0);
  CHECK(rank0.clear_count == 0);
  execute(rank1, make_send(0));
  end_sleep(rank0);
  CHECK(rank0.protocol.was_woken_by_peer());
  CHECK(rank0.clear_count == 0);
  sleep(rank0);
  CHECK(rank0.clear_count == 1);
  resume(rank0);
  CHECK(rank0.clear_count == 1);

  // The peer's write can come after that read.
  rank0.is_doorbell_readable = true;
  resume(rank0);
  CHECK(!rank0.is_doorbell_readable);
}

TEST_CASE_FIXTURE(protocol_fixture, "consume_activity reports each sign once") {
  wakeup_protocol& protocol = rank0.protocol;
  start(rank0, make_send(1, 1000));
  start(rank0, make_send(2, 24));
  CHECK(protocol.consume_activity().byte_count == 1024);
  CHECK(protocol.consume_activity().byte_count == 0);
  report_event(rank0);
  CHECK(protocol.consume_activity().has_event);
  CHECK(!protocol.consume_activity().has_event);
  sleep(rank0);
  execute(rank3, make_send(0));
  end_sleep(rank0);
  CHECK(protocol.consume_activity().is_notified);
  CHECK(!protocol.consume_activity().is_notified);
}

TEST_CASE_FIXTURE(protocol_fixture, "without exact events each new message adds a required poll") {
  for (int i = 0; i < 30; ++i) execute(rank1, make_send(0));
  sleep(rank0);
  CHECK(rank0.protocol.get_required_polls() == 0);

  rank2.protocol.publish_capabilities(false);
  sleep(rank2);
  for (int i = 0; i < 30; ++i) execute(rank1, make_send(2));
  resume(rank2);
  CHECK(rank2.protocol.get_required_polls() == 30);
  resume(rank2);
  CHECK(rank2.protocol.get_required_polls() == 0);
}

TEST_CASE_FIXTURE(protocol_fixture, "an event that only the fallback timeout found is counted") {
  start(rank1, make_receive(0));
  start(rank0, make_send(1));
  sleep(rank1);
  sleep(rank0);
  deliver_signals();
  bool has_timed_out = false;
  SUBCASE("after the fallback timeout") { has_timed_out = true; }
  SUBCASE("after timer polling") {}
  end_sleep(rank1, has_timed_out);
  report_event(rank1);
  counters totals;
  rank1.protocol.move_counters(totals);
  CHECK(totals.unannounced == (has_timed_out ? 1 : 0));
}

TEST_CASE_FIXTURE(protocol_fixture, "get_cpu_demand reports a runnable rank on the same CPU") {
  for (const auto& process : host.processes) process->protocol.get_cpu_demand(process->rank);
  CHECK(rank0.protocol.get_cpu_demand(0) == cpu_demand::none);
  CHECK(rank0.protocol.get_cpu_demand(1) == cpu_demand::peer);
  sleep(rank1);
  CHECK(rank0.protocol.get_cpu_demand(1) == cpu_demand::none);

  // A rank that has been signalled may run on any CPU, unless it is bound.
  execute(rank0, make_send(1));
  CHECK(rank0.protocol.get_cpu_demand(0) == cpu_demand::peer);
  host.get_slot(rank1).is_bound_to_cpu = true;
  CHECK(rank0.protocol.get_cpu_demand(0) == cpu_demand::none);
}

}  // namespace doze::detail
