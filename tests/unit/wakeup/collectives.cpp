// The signals that collectives cost, and the arrival gate.
#include "unit/wakeup/protocol_fixture.hpp"

namespace doze::detail {
namespace {

struct collective_fixture : protocol_fixture {
  [[nodiscard]] bool sleeps_gated(simulated_process& process) const {
    sleep(process);
    return (host.get_slot(process).state.load() & slot::awaits_arrival) != 0;
  }
};

}  // namespace

TEST_CASE_FIXTURE(collective_fixture, "a barrier costs no signal until the last rank arrives") {
  for (int round = 0; round < 3; ++round) {
    host.signal_count = 0;
    for (simulated_process* member : {&rank2, &rank0, &rank3}) {
      start(*member, make_barrier(*member));
      report_event(*member);
      CHECK(is_long(sleep(*member)));
    }
    host.now += 1s;
    CHECK(is_long(resume(rank0)));
    report_event(rank1);
    CHECK(host.signal_count == 0);

    start(rank1, make_barrier(rank1));
    CHECK(host.signal_count == 3);
    for (const auto& member : host.processes) finish(*member, make_barrier(*member));
    CHECK(host.signal_count == 3);
  }
}

TEST_CASE_FIXTURE(collective_fixture, "a broadcast costs no signal until the root arrives") {
  for (const int root : {3, 3, 0}) {
    const auto make_broadcast = [&](const simulated_process& member) {
      return make_collective(*member.world, collective_dependency::root, root);
    };
    simulated_process& root_process = root == 0 ? rank0 : rank3;
    host.signal_count = 0;
    for (simulated_process* member : {&rank1, &rank2}) {
      start(*member, make_broadcast(*member));
      CHECK(sleeps_gated(*member));
    }
    CHECK(host.signal_count == 0);
    execute(root_process, make_broadcast(root_process));
    CHECK(host.signal_count == 2);
    for (simulated_process* member : {&rank1, &rank2}) finish(*member, make_broadcast(*member));
    simulated_process& late_process = root == 0 ? rank3 : rank0;
    execute(late_process, make_broadcast(late_process));
  }
}

TEST_CASE_FIXTURE(collective_fixture,
                  "a gather's root is woken by each member, not only the last") {
  start(rank0, make_collective(*rank0.world, collective_dependency::none, 0));
  CHECK(!sleeps_gated(rank0));
  execute(rank1, make_collective(*rank1.world, collective_dependency::none, 0));
  CHECK(rank0.received_signal_count == 1);
}

TEST_CASE_FIXTURE(collective_fixture, "behind an open gate each member's event wakes the others") {
  for (const auto& member : host.processes) start(*member, make_barrier(*member));
  for (const auto& member : host.processes) CHECK(!sleeps_gated(*member));
  deliver_signals();
  host.signal_count = 0;
  for (const auto& member : host.processes) CHECK(is_long(resume(*member)));
  CHECK(host.signal_count == 0);
  report_event(rank2);
  CHECK(host.signal_count == 3);
}

TEST_CASE_FIXTURE(collective_fixture, "a collective does not wake ranks outside its group") {
  const auto group0 = simulated_process::make_group({0, 1});
  const auto group1 = simulated_process::make_group({0, 1});
  start(rank2, make_barrier(rank2));
  sleep(rank2);
  start(rank0, make_collective(*group0, collective_dependency::barrier));
  CHECK(sleeps_gated(rank0));
  start(rank1, make_collective(*group1, collective_dependency::barrier));
  CHECK(rank0.received_signal_count == 1);
  CHECK(host.signal_count == 1);
}

TEST_CASE_FIXTURE(collective_fixture,
                  "communicators with equal members can only open a gate early") {
  const auto first0 = simulated_process::make_group({0, 1});
  const auto second0 = simulated_process::make_group({1, 0});
  const auto first1 = simulated_process::make_group({0, 1});
  const auto second1 = simulated_process::make_group({1, 0});
  const auto make_barrier_on = [](const auto& group) {
    return make_collective(*group, collective_dependency::barrier);
  };
  start(rank0, make_barrier_on(first0));
  start(rank1, make_barrier_on(second1));
  start(rank0, make_barrier_on(second0));
  finish(rank0, make_barrier_on(second0));
  finish(rank1, make_barrier_on(second1));
  CHECK(sleeps_gated(rank0));
  start(rank1, make_barrier_on(first1));
  CHECK(rank0.received_signal_count == 1);
  end_sleep(rank0);
  CHECK(!sleeps_gated(rank0));
}

TEST_CASE_FIXTURE(collective_fixture, "the gate does not apply if it cannot be proved") {
  SUBCASE("a send is pending") { start(rank0, make_send(1)); }
  SUBCASE("another collective is pending") { start(rank0, make_barrier(rank0)); }
  SUBCASE("a member does not notify") { host.get_slot(rank3).is_notifying = false; }
  SUBCASE("a member's group table is full") {
    for (group_record& record : host.get_slot(rank3).groups) record.group_id = 2;
    start(rank3, make_barrier(rank3));
    CHECK(host.get_slot(rank3).has_group_overflow.load());
    CHECK(!sleeps_gated(rank3));
  }
  start(rank0, make_barrier(rank0));
  CHECK(!sleeps_gated(rank0));
}

TEST_CASE_FIXTURE(collective_fixture, "an intercommunicator has no gate") {
  const auto group = std::make_shared<rank_group>(std::vector{2, 3}, std::vector{2, 3, 0, 1}, true);
  start(rank0, make_collective(*group, collective_dependency::barrier));
  CHECK(!sleeps_gated(rank0));
}

TEST_CASE_FIXTURE(collective_fixture, "the gate works when the counters wrap around") {
  for (const auto& member : host.processes) execute(*member, make_barrier(*member));
  for (slot& owner : host.segment.slots) {
    for (group_record& record : owner.groups) record.entered_count = record.completed_count = ~0U;
  }
  for (simulated_process* member : {&rank0, &rank1, &rank2}) start(*member, make_barrier(*member));
  CHECK(sleeps_gated(rank0));
  start(rank3, make_barrier(rank3));
  CHECK(rank0.received_signal_count == 1);
}

TEST_CASE_FIXTURE(collective_fixture, "the tracker releases groups with no pending operation") {
  std::vector<std::weak_ptr<rank_group>> groups;
  start(rank0, make_barrier(rank0));
  for (int i = 0; i < 200; ++i) {
    const auto group = simulated_process::make_group({0, 1});
    execute(rank0, make_collective(*group, collective_dependency::none));
    groups.push_back(group);
  }
  std::erase_if(groups, [](const auto& group) { return group.expired(); });
  CHECK(groups.size() <= 2 * tuning::max_inactive_groups);
  CHECK(sleeps_gated(rank0));
}

TEST_CASE_FIXTURE(collective_fixture,
                  "a blocked send wakes the members of an earlier gather once") {
  sleep(rank1);
  execute(rank0, make_collective(*rank0.world, collective_dependency::none, 1));
  start(rank0, make_send(2));
  const sleep_plan plan = sleep(rank0);
  REQUIRE(plan.deadline == host.now + tuning::buffer_recall_delay);
  CHECK(rank1.received_signal_count == 0);
  host.now = plan.deadline;
  resume(rank0);
  CHECK(rank1.received_signal_count == 1);
  deliver_signals();
  CHECK(is_long(resume(rank0)));
  CHECK(rank1.received_signal_count == 1);
}

TEST_CASE_FIXTURE(protocol_fixture, "a long receive does not cancel a later recall of buffers") {
  sleep(rank1);
  execute(rank0, make_collective(*rank0.world, collective_dependency::none, 1));
  start(rank0, make_receive(2));
  sleep(rank0);
  host.now += tuning::buffer_recall_delay;
  resume(rank0);
  start(rank0, make_send(2));
  CHECK(sleep(rank0).deadline == host.now + tuning::buffer_recall_delay);
}

TEST_CASE_FIXTURE(protocol_fixture, "a rank that a peer is waiting for recalls its buffers") {
  SUBCASE("from a gated collective") {
    start(rank0, make_barrier(rank0));
    start(rank1, make_barrier(rank1));
  }
  SUBCASE("from a completed gather") {
    execute(rank0, make_collective(*rank0.world, collective_dependency::none, 1));
  }
  sleep(rank1);
  start(rank2, {.type = operation_type::one_sided, .peer = 0});
  sleep(rank2);
  const sleep_plan plan = sleep(rank0);
  CHECK(rank1.received_signal_count == 0);
  REQUIRE(plan.deadline == host.now + tuning::buffer_recall_delay);
  host.now = plan.deadline;
  resume(rank0);
  CHECK(rank1.received_signal_count == 1);
}

TEST_CASE_FIXTURE(protocol_fixture, "a rank that leaves a barrier does not wake one in the next") {
  for (simulated_process* member : {&rank0, &rank1, &rank2}) {
    start(*member, make_barrier(*member));
    sleep(*member);
  }
  execute(rank3, make_barrier(rank3));
  start(rank3, make_barrier(rank3));
  sleep(rank3);
  finish(rank0, make_barrier(rank0));
  CHECK(rank3.received_signal_count == 0);
}

}  // namespace doze::detail
