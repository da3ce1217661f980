// The signals that messages and one-sided accesses cost.
#include "unit/wakeup/protocol_fixture.hpp"

namespace doze::detail {
namespace {

/// Rank 0 has a large send pending that rank 1 does not receive. Both sleep.
struct unmatched_send_fixture : protocol_fixture {
  unmatched_send_fixture() {
    start(rank0, make_send(1, 1'000'000));
    sleep(rank1);
    sleep(rank0);
    deliver_signals();
    host.signal_count = rank0.received_signal_count = rank1.received_signal_count = 0;
  }
};

}  // namespace

TEST_CASE_FIXTURE(protocol_fixture, "a small message to a sleeper costs exactly one signal") {
  for (int round = 1; round <= 3; ++round) {
    start(rank1, make_receive(0));
    CHECK(is_long(sleep(rank1)));
    sleep(rank2);
    execute(rank0, make_send(1));
    CHECK(is_long(sleep(rank0)));
    end_sleep(rank1);
    rank1.protocol.record_event();
    finish(rank1, make_receive(0));
    CHECK(rank1.received_signal_count == round);
    CHECK(host.signal_count == round);
  }
  counters totals;
  rank0.protocol.move_counters(totals);
  rank0.protocol.move_counters(totals);
  CHECK(totals.rings == 3);
}

TEST_CASE_FIXTURE(protocol_fixture, "many messages to one sleeper cost one signal") {
  sleep(rank1);
  for (int i = 0; i < 100; ++i) {
    execute(rank0, make_send(1));
    execute(rank2, make_send(1));
  }
  CHECK(host.signal_count == 1);
}

TEST_CASE_FIXTURE(protocol_fixture, "messages between other ranks do not wake a receiver") {
  SUBCASE("of one source") { start(rank2, make_receive(0)); }
  SUBCASE("of any source") {
    start(rank2, make_receive(shared_operation::any_member, rank2.world.get()));
  }
  CHECK(is_long(sleep(rank2)));
  for (int i = 0; i < 10; ++i) {
    execute(rank0, make_send(1));
    execute(rank0, make_send(0));
    report_event(rank1);
    execute(rank1, make_receive(0));
  }
  CHECK(host.signal_count == 0);
}

TEST_CASE_FIXTURE(protocol_fixture, "a receiver makes its sender poll if a message is missing") {
  // The send is complete, but MPI may still hold its data.
  execute(rank0, make_send(1));
  CHECK(rank0.protocol.get_background_guarantee(host.now) == wake_guarantee::background);
  sleep(rank0);
  shared_operation receive = make_receive(0);
  SUBCASE("a receive") {}
  SUBCASE("a probe") { receive.type = operation_type::probe; }
  SUBCASE("a wildcard") { receive = make_receive(shared_operation::any_member, rank1.world.get()); }
  start(rank1, receive);
  sleep(rank1);
  CHECK(rank0.received_signal_count == 1);
  resume(rank0);
  CHECK(rank1.received_signal_count == 1);
  deliver_signals();
  CHECK(host.signal_count == 2);
  CHECK(is_long(resume(rank1)));

  rank1.protocol.finish(receive, true, 0);
  const bool is_received = receive.type == operation_type::receive;
  CHECK(rank0.protocol.get_background_guarantee(host.now) ==
        (is_received ? wake_guarantee::idle : wake_guarantee::background));
}

TEST_CASE_FIXTURE(protocol_fixture, "a request is served by a poll that began after it") {
  const auto has_request = [&] {
    return host.get_slot(rank1).requesters.contains(host.segment.find_slot(0));
  };
  start(rank0, make_send(1));
  CHECK(is_long(sleep(rank0)));
  rank1.protocol.flush(false);
  CHECK(host.signal_count == 0);
  rank1.protocol.flush(true);
  CHECK(host.signal_count == 1);
  CHECK(has_request());
  rank1.protocol.flush(true);
  CHECK(!has_request());
  CHECK(host.signal_count == 1);
}

TEST_CASE_FIXTURE(unmatched_send_fixture, "the exchange ends when neither rank has evidence") {
  for (int i = 0; i < 10; ++i) {
    host.now += policy.longest_sleep;
    CHECK(is_long(resume(rank0)));
    CHECK(is_long(resume(rank1)));
  }
  CHECK(host.signal_count == 0);
}

TEST_CASE_FIXTURE(unmatched_send_fixture, "a late receive wakes the sender") {
  SUBCASE("that names the sender") { start(rank1, make_receive(0)); }
  SUBCASE("of any source") {
    start(rank1, make_receive(shared_operation::any_member, rank1.world.get()));
  }
  SUBCASE("that is complete at once") { execute(rank1, make_receive(0)); }
  CHECK(rank0.received_signal_count == 1);
  sleep(rank1);
  deliver_signals();
  CHECK(host.signal_count <= 5);
}

TEST_CASE_FIXTURE(unmatched_send_fixture, "the receiver's other messages do not wake the sender") {
  for (int i = 0; i < 100; ++i) {
    execute(rank1, make_send(2));
    report_event(rank1);
  }
  CHECK(host.signal_count == 0);
}

TEST_CASE_FIXTURE(unmatched_send_fixture, "a busy peer is not asked again until it is idle") {
  report_event(rank1);
  for (int i = 0; i < 100; ++i) {
    report_event(rank1);
    const sleep_plan plan = resume(rank0);
    CHECK(plan.deadline > host.now);
    REQUIRE(plan.deadline <= host.now + policy.test_interval);
    host.now = plan.deadline;
  }
  CHECK(host.signal_count == 0);

  sleep(rank1);
  for (int i = 0; i < 10; ++i) {
    host.now += policy.test_interval;
    resume(rank0);
    deliver_signals();
  }
  CHECK(is_long(resume(rank0)));
  CHECK(host.signal_count <= 3);
}

TEST_CASE_FIXTURE(unmatched_send_fixture,
                  "without exact events a dependency keeps a sparse timer") {
  SUBCASE("at the sender") { rank0.protocol.publish_capabilities(false); }
  SUBCASE("at the receiver") { rank1.protocol.publish_capabilities(false); }
  SUBCASE("for this sleep") { conditions.are_events_exact = false; }
  host.now += 1min;
  resume(rank0);
  deliver_signals();
  const int signal_count = rank1.received_signal_count;
  resume(rank0);
  CHECK(rank1.received_signal_count == signal_count + 1);
  resume(rank1);
  CHECK(resume(rank0).deadline ==
        host.now + get_sparse_polling_interval(1min, policy.test_interval));
}

TEST_CASE_FIXTURE(protocol_fixture, "a rank that keeps polling wakes its dependency twice") {
  const auto poll_for = [&](duration length) {
    for (const time_point end = host.now + length; host.now < end; host.now += 5us) {
      rank0.protocol.flush(true);
      rank0.protocol.wake_dependencies(host.now, policy);
      deliver_signals();
    }
  };
  start(rank0, make_send(1));
  sleep(rank1);
  poll_for(tuning::dependency_wake_delay);
  CHECK(host.signal_count == 0);
  poll_for(2ms);
  CHECK(host.signal_count == 2);
  report_event(rank1);
  sleep(rank1);
  poll_for(5ms);
  CHECK(host.signal_count == 4);
}

TEST_CASE_FIXTURE(protocol_fixture, "a failed probe wakes a sender that may hold a message") {
  execute(rank1, make_send(0));
  sleep(rank1);
  sleep(rank2);
  for (int i = 0; i < 2; ++i) rank0.protocol.wake_dependencies(host.now += 1ms, policy);
  CHECK(host.signal_count == 0);
  rank0.protocol.record_failed_probe();
  rank0.protocol.wake_dependencies(host.now += 1ms, policy);
  CHECK(rank1.received_signal_count == 1);
  CHECK(host.signal_count == 1);
}

TEST_CASE_FIXTURE(protocol_fixture, "a one-sided access wakes its target") {
  start(rank1, {.type = operation_type::passive_target});
  CHECK(is_long(sleep(rank1)));
  sleep(rank2);
  SUBCASE("one target") {
    start(rank0, {.type = operation_type::one_sided, .peer = 1});
    CHECK(host.signal_count == 1);
  }
  SUBCASE("all targets") {
    start(rank0, {.type = operation_type::one_sided, .group = rank0.world.get()});
    CHECK(host.signal_count == 2);
  }
  CHECK(rank1.received_signal_count == 1);
}

TEST_CASE_FIXTURE(protocol_fixture,
                  "any rank's evidence wakes an origin that may wait for a lock") {
  start(rank0, {.type = operation_type::one_sided, .peer = 1});
  sleep(rank0);
  rank2.protocol.flush(true);
  CHECK(host.signal_count == 0);
  report_event(rank2);
  CHECK(rank0.received_signal_count == 1);
}

TEST_CASE_FIXTURE(protocol_fixture, "a busy dependency does not cause a signal at every timer") {
  start(rank0, make_send(1));
  start(rank0, make_send(2));
  sleep(rank1);
  sleep(rank0);
  for (int i = 0; i < 1000; ++i) {
    report_event(rank2);
    host.now += policy.test_interval;
    resume(rank0);
    deliver_signals();
  }
  CHECK(rank1.received_signal_count < 100);
}

}  // namespace doze::detail
