// Whether a sleep may last until the fallback timeout, or needs timer polling.
#include "unit/wakeup/protocol_fixture.hpp"

namespace doze::detail {
namespace {

struct coverage_fixture : empty_host_fixture {
  /// Whether a sleep with `operation` pending needs no timer polling.
  bool is_covered(simulated_process& process, const shared_operation& operation) const {
    start(process, operation);
    const sleep_plan plan = sleep(process);
    process.protocol.finish(operation, false);
    return plan.guarantee == wake_guarantee::best_effort;
  }

  /// Checks each type of operation that concerns all ranks.
  void check_job_coverage(simulated_process& process, bool expected) const {
    CHECK(process.protocol.is_job_covered(conditions.is_transport_armed) == expected);
    CHECK(is_covered(process, make_barrier(process)) == expected);
    CHECK(is_covered(process, make_receive(shared_operation::any_member, process.world.get())) ==
          expected);
    CHECK(is_covered(process, {.type = operation_type::passive_target}) == expected);
  }
};

}  // namespace

TEST_CASE_FIXTURE(coverage_fixture, "a local peer is covered only if it notifies") {
  SUBCASE("without a transport") {}
  SUBCASE("with an armed transport") { conditions.is_transport_armed = true; }
  simulated_process& rank0 = join_notifying(0);
  join_notifying(1);
  join_notifying(2);
  simulated_process& rank3 = host.join(3);
  CHECK(is_covered(rank0, make_receive(1)));
  CHECK(!is_covered(rank0, make_receive(3)));
  const auto subgroup = simulated_process::make_group({0, 1, 2});
  CHECK(is_covered(rank0, make_collective(*subgroup, collective_dependency::barrier)));
  check_job_coverage(rank0, false);

  rank3.protocol.publish_capabilities(false);
  CHECK(is_covered(rank0, make_receive(3)));
  check_job_coverage(rank0, true);
  CHECK(!is_covered(rank0, {.type = operation_type::unnotified}));
}

TEST_CASE_FIXTURE(coverage_fixture,
                  "an absent rank is covered only if it is remote and monitored") {
  int local_rank_count = 2;
  bool expected = false;
  conditions.is_transport_armed = true;
  SUBCASE("all local ranks have joined") { expected = true; }
  SUBCASE("the transport is not armed") { conditions.is_transport_armed = false; }
  SUBCASE("the local rank count is unknown") { local_rank_count = 0; }
  SUBCASE("a local rank has not joined") { local_rank_count = 3; }
  simulated_process& rank0 = join_notifying(0, local_rank_count);
  join_notifying(1, local_rank_count);
  CHECK(is_covered(rank0, make_receive(1)));
  CHECK(is_covered(rank0, make_receive(2)) == expected);
  check_job_coverage(rank0, expected);
  CHECK(rank0.protocol.get_cpu_demand(5) ==
        (local_rank_count == 2 ? cpu_demand::none : cpu_demand::unknown));
}

TEST_CASE_FIXTURE(coverage_fixture, "a foreign rank is never covered") {
  conditions.is_transport_armed = true;
  simulated_process& rank0 = join_notifying(0, 1);
  constexpr int undefined_rank = -32766;  // From MPI_Group_translate_ranks.
  const auto group = simulated_process::make_group({0, undefined_rank});
  REQUIRE(group->get_world_rank(1) == shared_operation::foreign_rank);
  CHECK(!is_covered(rank0, make_receive(shared_operation::foreign_rank)));
  CHECK(!is_covered(rank0, make_receive(shared_operation::any_member, group.get())));
  CHECK(!is_covered(rank0, make_collective(*group, collective_dependency::barrier)));
  check_job_coverage(rank0, true);
}

TEST_CASE_FIXTURE(coverage_fixture, "a rank that joins late learns of earlier messages") {
  simulated_process& rank0 = join_notifying(0);
  execute(rank0, make_send(1));
  simulated_process& rank1 = join_notifying(1);
  start(rank1, make_receive(0));
  sleep(rank1);
  rank0.protocol.flush(true);
  CHECK(rank1.received_signal_count == 1);
  sleep(rank0);
  resume(rank1);
  CHECK(rank0.received_signal_count == 1);
}

TEST_CASE_FIXTURE(coverage_fixture, "a first message needs timer polling until it is received") {
  simulated_process& rank0 = join_notifying(0);
  simulated_process& rank1 = join_notifying(1);
  execute(rank0, make_send(1));
  CHECK(rank0.protocol.get_background_guarantee(host.now) == wake_guarantee::timed);
  CHECK(!is_covered(rank0, make_receive(1)));
  SUBCASE("it is received") { execute(rank1, make_receive(0)); }
  SUBCASE("connect_time expires") { host.now += tuning::connect_time; }
  CHECK(is_covered(rank0, make_receive(1)));
}

TEST_CASE_FIXTURE(coverage_fixture, "a send to another host keeps a timer unless it is monitored") {
  simulated_process& rank0 = join_notifying(0, 1);
  execute(rank0, make_send(1));
  sleep(rank0);
  host.now += 1s;
  CHECK(resume(rank0).deadline == host.now + 1s);
  CHECK(rank0.protocol.get_background_guarantee(host.now) == wake_guarantee::background);
  SUBCASE("the transport is armed") { conditions.is_transport_armed = true; }
  SUBCASE("background progress ends") { host.now += tuning::background_progress_time; }
  CHECK(is_long(resume(rank0)));
}

TEST_CASE_FIXTURE(protocol_fixture, "a rank that cannot signal a peer stops claiming to notify") {
  start(rank1, make_receive(0));
  sleep(rank1);
  rank0.can_signal = false;
  execute(rank0, make_send(1));
  execute(rank2, make_send(1));
  CHECK(rank1.received_signal_count == 1);
  CHECK(resume(rank1).guarantee == wake_guarantee::unavailable);
}

}  // namespace doze::detail
