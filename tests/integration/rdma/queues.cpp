// Completion queues and channels, with work that the application's own verbs code posts.
#include <fcntl.h>

#include "rdma/fixture.hpp"

namespace doze::test {
namespace {

struct channel_fixture {
  channel_fixture() { set_wait_policy(io.get_executor(), wait_policy::sleep()); }

  [[nodiscard]] counters get_stats() { return get_counters(io.get_executor()); }

  void run_until_asleep() {
    const auto before = get_stats().sleeps;
    run_until(io, [&] { return get_stats().sleeps > before; });
  }

  asio::io_context io;
  ibv_context* context = get_test_device().native_handle();
  rdma::completion_channel channel{io.get_executor(), context};
  std::array<ibv_wc, 4> entries{};
};

enum class arming_step : unsigned char { before_arm, after_arm, after_second_poll };

/// Wraps the provider's functions, to run `action` at one step of the next arming of `queue`.
class arming_hook {
 public:
  arming_hook(ibv_cq* queue, arming_step step, std::function<void()> action)
      : queue_(queue), original_ops_(queue->context->ops), step_(step), action_(std::move(action)) {
    active_hook = this;
    queue->context->ops.req_notify_cq = [](ibv_cq* target, int solicited) {
      active_hook->run_action_at(target, arming_step::before_arm);
      const int result = active_hook->original_ops_.req_notify_cq(target, solicited);
      active_hook->is_armed_ |= target == active_hook->queue_;
      active_hook->run_action_at(target, arming_step::after_arm);
      return result;
    };
    queue->context->ops.poll_cq = [](ibv_cq* target, int capacity, ibv_wc* destination) {
      const int result = active_hook->original_ops_.poll_cq(target, capacity, destination);
      if (active_hook->is_armed_)
        active_hook->run_action_at(target, arming_step::after_second_poll);
      return result;
    };
  }
  arming_hook(const arming_hook&) = delete;
  arming_hook& operator=(const arming_hook&) = delete;
  ~arming_hook() { queue_->context->ops = original_ops_; }

 private:
  void run_action_at(const ibv_cq* target, arming_step current_step) {
    if (target == queue_ && current_step == step_ && action_) std::exchange(action_, {})();
  }

  static inline arming_hook* active_hook = nullptr;
  ibv_cq* queue_;
  ibv_context_ops original_ops_;
  arming_step step_;
  std::function<void()> action_;
  bool is_armed_ = false;
};

asio::awaitable<void> collect_entries(rdma::completion_queue& queue, std::uint64_t entry_count,
                                      int& batch_count) {
  std::array<ibv_wc, 4> entries{};
  for (std::uint64_t expected_id = 0; expected_id < entry_count; ++batch_count) {
    const std::size_t count = co_await queue.async_poll(entries, asio::use_awaitable);
    for (const ibv_wc& entry : std::span{entries}.first(count)) CHECK(entry.wr_id == expected_id++);
  }
}

TEST_CASE_FIXTURE(channel_fixture,
                  "an entry is delivered without a timer, at whichever step of arming it arrives") {
  for (const arming_step step :
       {arming_step::before_arm, arming_step::after_arm, arming_step::after_second_poll}) {
    std::array queues{rdma::completion_queue{channel, 16}, rdma::completion_queue{channel, 16}};
    for (rdma::completion_queue& queue : queues) {
      completion_generator generator{queue.native_handle()};
      const arming_hook hook{queue.native_handle(), step, [&] {
                               generator.add_entries();
                               generator.wait_for_arrival();
                             }};
      operation_result polled;
      queue.async_poll(entries, polled.get_handler());
      run_until_done(io);
      check_completed(polled);
      CHECK(polled.value == 1);
    }
  }
  CHECK(get_stats().wakeups.timer == 0);
  CHECK(get_stats().wakeups.rdma >= 2);
}

TEST_CASE_FIXTURE(channel_fixture, "one event delivers ten batches") {
  rdma::completion_queue queue{channel, 64};
  completion_generator generator{queue.native_handle()};
  int batch_count = 0;
  spawn_task(io, collect_entries(queue, 40, batch_count));
  run_until_asleep();
  generator.add_entries(40);
  generator.wait_for_arrival();
  run_until_done(io);
  CHECK(batch_count == 10);
  CHECK(get_stats().wakeups.rdma == 1);
  CHECK(get_stats().wakeups.timer == 0);
}

TEST_CASE_FIXTURE(channel_fixture,
                  "events of two queues are acknowledged in batches, even if a handler throws") {
  std::array queues{rdma::completion_queue{channel, 16}, rdma::completion_queue{channel, 16}};
  std::array generator{completion_generator{queues[0].native_handle()},
                       completion_generator{queues[1].native_handle()}};
  for (std::size_t n = 0; n < 400; ++n) {
    operation_result polled;
    queues.at(n % 2).async_poll(entries, polled.get_handler());
    run_until_asleep();
    generator.at(n % 2).add_entries();
    run_until_done(io);
    REQUIRE(polled.has_succeeded());
    REQUIRE(entries[0].wr_id == n / 2);
  }
  const std::uint32_t acknowledged = queues[0].native_handle()->comp_events_completed;
  CHECK(acknowledged >= 128);
  CHECK(acknowledged % 64 == 0);

  queues[0].async_poll(entries, [](error_code, std::size_t) { throw std::range_error{"handler"}; });
  run_until_asleep();
  generator[0].add_entries();
  CHECK_THROWS_AS(io.run(), std::range_error);
  // If an event stayed unacknowledged, destroying the queue would hang.
}

TEST_CASE_FIXTURE(channel_fixture,
                  "a borrowed queue and channel are restored when doze releases them") {
  const auto native_channel =
      plain::take_ownership<ibv_destroy_comp_channel>(ibv_create_comp_channel(context));
  int marker = 0;
  auto native_queue = plain::take_ownership<ibv_destroy_cq>(
      ibv_create_cq(context, 16, &marker, native_channel.get(), 0));
  {
    completion_generator generator{native_queue.get()};
    rdma::completion_queue queue{io.get_executor(), native_queue.get()};
    CHECK(get_thrown_error([&] {
            rdma::completion_queue(io.get_executor(), native_queue.get());
          }) == errc::in_use);
    asio::io_context other_io;
    CHECK(get_thrown_error([&] {
            rdma::completion_channel(other_io.get_executor(), native_channel.get());
          }) == errc::in_use);
    int batch_count = 0;
    spawn_task(io, collect_entries(queue, 1, batch_count));
    run_until_asleep();
    generator.add_entries();
    run_until_done(io);
    CHECK(batch_count == 1);
  }
  CHECK(native_queue->cq_context == &marker);
  CHECK((fcntl(native_channel->fd, F_GETFL) & O_NONBLOCK) == 0);
  CHECK((fcntl(context->async_fd, F_GETFL) & O_NONBLOCK) == 0);
  CHECK(ibv_destroy_cq(native_queue.release()) == 0);
}

TEST_CASE_FIXTURE(channel_fixture, "a queue with no channel is polled on a timer") {
  const auto native_queue =
      plain::take_ownership<ibv_destroy_cq>(ibv_create_cq(context, 16, {}, {}, 0));
  completion_generator generator{native_queue.get()};
  rdma::completion_queue queue{io.get_executor(), native_queue.get()};
  operation_result polled;
  queue.async_poll(entries, polled.get_handler());
  run_until_asleep();
  generator.add_entries();
  run_until_done(io);
  check_completed(polled);
  CHECK(get_stats().wakeups.timer >= 1);
  CHECK(get_stats().wakeups.rdma == 0);
}

TEST_CASE_FIXTURE(channel_fixture, "solicited-only arming, if the device supports it") {
  wait_policy policy = wait_policy::sleep();
  policy.longest_sleep = wait_policy::never;
  set_wait_policy(io.get_executor(), policy);
  rdma::completion_queue queue{channel, 16, {.solicited_only = true}};
  CHECK(queue.solicited_only() == !get_test_device().is_iwarp());
  completion_generator generator{queue.native_handle()};
  operation_result polled;
  queue.async_poll(entries, polled.get_handler());
  run_until_asleep();
  generator.add_entries();
  if (queue.solicited_only()) {
    run_briefly(io);
    CHECK(polled.call_count == 0);
    generator.add_entries(1, IBV_SEND_SOLICITED);
  }
  run_until_done(io);
  check_completed(polled);
  CHECK(polled.value == (queue.solicited_only() ? 2 : 1));
}

TEST_CASE_FIXTURE(channel_fixture,
                  "an overrun fails pending polls, and is reported to every monitor") {
  asio::io_context other_io;
  rdma::event_monitor first_monitor{io.get_executor(), context};
  rdma::event_monitor second_monitor{other_io.get_executor(), context};
  rdma::completion_queue queue{channel, 2};
  operation_result first_result;
  operation_result second_result;
  first_monitor.async_wait(first_result.get_handler());
  second_monitor.async_wait(second_result.get_handler());
  other_io.poll();  // Returns when the scheduler sleeps.
  const int capacity = queue.native_handle()->cqe;
  completion_generator generator{queue.native_handle()};
  generator.overrun_queue(capacity);
  run_until_done(io);
  run_until_done(other_io);
  for (const operation_result* result : {&first_result, &second_result}) {
    check_completed(*result);
    CHECK(result->event.type == IBV_EVENT_CQ_ERR);
    CHECK(result->event.object == queue.native_handle());
  }

  std::vector<operation_result> polls(static_cast<std::size_t>(capacity) + 2);
  for (operation_result& item : polls) queue.async_poll(entries, item.get_handler());
  run_until_done(io);
  check_completed(polls.front());
  check_completed(polls[polls.size() - 2], errc::queue_overrun);
  check_completed(polls.back(), errc::queue_overrun);
}

TEST_CASE_FIXTURE(channel_fixture,
                  "cancelling or destroying a queue aborts its pending operations") {
  std::optional<rdma::completion_queue> queue{std::in_place, channel, 16};
  rdma::event_monitor monitor{io.get_executor(), context};
  std::array<operation_result, 5> results;
  queue->async_poll(entries, cancel_after(1ms, results[0].get_handler()));
  monitor.async_wait(cancel_after(1ms, results[1].get_handler()));
  run_until_done(io);
  queue->async_poll(entries, results[2].get_handler());
  monitor.async_wait(results[3].get_handler());
  queue->cancel();
  monitor.cancel();
  queue->async_poll(entries, results[4].get_handler());
  run_until_asleep();
  CHECK(pending_operations(io.get_executor()).at(0).name == "rdma poll");
  queue.reset();
  run_until_done(io);
  for (const operation_result& item : results)
    check_completed(item, asio::error::operation_aborted);
}

}  // namespace
}  // namespace doze::test
