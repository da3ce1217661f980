#include "rdma/queue/completion_poller.hpp"

#include <doze/rdma/detail/interface.hpp>

#include "policy/rdma_tuning.hpp"

namespace doze::detail::verbs {

event_reader::event_reader(completion_poller& owner, int descriptor)
    : poller_(owner),
      registration_(owner.scheduler_.get_poller(), descriptor, &wake_counters::rdma) {
  DOZE_ASSERT(poller_.is_locked());
  poller_.readers_.push_back(this);
}

event_reader::~event_reader() {
  DOZE_ASSERT(poller_.is_locked());
  std::erase(poller_.readers_, this);
}

void rdma_op::cancel(cancellation type) {
  completion_poller* current_poller = poller.load(std::memory_order_acquire);
  if (current_poller == nullptr) return;
  const auto lock = current_poller->lock();
  if (owner != nullptr) owner->cancel(*this, type);
}

void fail_moved_from(scheduler& owner, rdma_op& op) {
  op.error = make_error(errc::wrong_state, "{}: the object was moved from", op.function_name);
  owner.complete(op);
}

std::shared_ptr<completion_poller> completion_poller::get_instance(scheduler& owner) {
  const scheduler::scoped_ownership ownership{owner};
  return {owner.shared_from_this(), &owner.use_source<completion_poller>()};
}

void completion_poller::add_pending(rdma_op& op, operation_owner& owner, const char* description,
                                    std::size_t byte_count) noexcept {
  DOZE_ASSERT(is_locked());
  DOZE_ASSERT(op.owner == nullptr);
  op.owner = &owner;
  op.description = description;
  op.byte_count = byte_count;
  pending_.push_back(op);
  op.poller.store(this, std::memory_order_release);
  has_pending_.store(true, relaxed);
  scheduler_.wake();
}

void completion_poller::complete(rdma_op& op, error_code error) noexcept {
  DOZE_ASSERT(is_locked());
  if (std::exchange(op.owner, nullptr) != nullptr) {
    pending_.erase(pending_.iterator_to(op));
    op.poller.store(nullptr, std::memory_order_release);
  }
  if (op.error || error) [[unlikely]] {
    op.error = add_context(op.error ? op.error : error, op.function_name);
  }
  // The handler is queued first, so that the scheduler never sees neither it nor a pending one.
  scheduler_.complete(op);
  has_pending_.store(!pending_.empty(), relaxed);
}

void completion_poller::add_queue(pollable_queue& queue) {
  DOZE_ASSERT(is_locked());
  hot_queues_.reserve(queues_.size() + 1);  // So that mark_hot() never allocates.
  queues_.push_back(&queue);
}

void completion_poller::remove_queue(pollable_queue& queue) noexcept {
  DOZE_ASSERT(is_locked());
  std::erase(queues_, &queue);
  std::erase(hot_queues_, &queue);
}

void completion_poller::mark_hot(pollable_queue& queue) noexcept {
  DOZE_ASSERT(is_locked());
  if (!std::exchange(queue.is_hot_, true)) hot_queues_.push_back(&queue);
  DOZE_ASSERT(hot_queues_.size() <= queues_.size());
}

bool completion_poller::poll_queue(pollable_queue& queue, unsigned max_attempts) {
  ++scheduler_.get_statistics().tests;
  if (!queue.poll(max_attempts)) return false;
  if (queue.is_solicited_only()) found_unsolicited_ = true;
  if (!scheduler_.has_ready_handlers()) scheduler_.on_partial_completion();
  return true;
}

void completion_poller::poll_queues(unsigned max_attempts) {
  const std::scoped_lock lock{mutex_};
  for (std::size_t index = 0; index < hot_queues_.size();) {
    pollable_queue& queue = *hot_queues_[index];
    if (queue.has_pending_operations()) {
      poll_queue(queue, hot_queues_.size() == 1 ? max_attempts : 1);
      ++index;
    } else {
      queue.is_hot_ = false;
      hot_queues_[index] = hot_queues_.back();
      hot_queues_.pop_back();
    }
  }
  if (hot_queues_.size() == queues_.size()) return;
  if (++cold_queue_index_ >= queues_.size()) cold_queue_index_ = 0;
  pollable_queue& queue = *queues_[cold_queue_index_];
  if (!queue.is_hot_ && queue.has_pending_operations() && poll_queue(queue, 1)) mark_hot(queue);
}

[[gnu::flatten]] void completion_poller::poll() { poll_queues(1); }

[[gnu::flatten]] void completion_poller::poll_all() {
  poll_queues(rdma_tuning::poll_attempts_while_waiting);
}

bool completion_poller::read_events() {
  bool any_readable = false;
  // NOLINTNEXTLINE(modernize-loop-convert): a connection event can append to readers_.
  for (std::size_t index = 0; index < readers_.size(); ++index) {
    const bool is_readable = readers_[index]->registration_.consume_event();
    any_readable = any_readable || is_readable;
    readers_[index]->read_events(is_readable);
  }
  return any_readable;
}

// A time slice follows every initiation, so the initiation itself need not read the clock.
void completion_poller::set_start_times(time_point now) noexcept {
  for (auto op = pending_.rbegin(); op != pending_.rend() && op->start_time == time_point{}; ++op) {
    op->start_time = now;
  }
}

void completion_poller::begin_slice(time_point now) {
  const std::scoped_lock lock{mutex_};
  set_start_times(now);
  if (read_events()) {
    last_descriptor_check_ = now;
  } else if (has_pending() &&
             now - last_descriptor_check_ >= rdma_tuning::descriptor_check_interval) {
    last_descriptor_check_ = now;
    if (scheduler_.get_poller().collect(duration::max()).descriptor) read_events();
  }
}

wake_guarantee completion_poller::arm(time_point /*now*/) {
  const std::scoped_lock lock{mutex_};
  found_unsolicited_ = false;
  for (event_reader* reader : readers_) reader->prepare_sleep();
  wake_guarantee weakest = wake_guarantee::reliable;
  std::erase_if(hot_queues_, [&](pollable_queue* queue) {
    wake_guarantee guarantee = wake_guarantee::idle;
    if (queue->has_pending_operations()) {
      guarantee = queue->arm();
      // Arming covers only later entries. If this poll finds earlier ones, more may remain.
      if (poll_queue(*queue, 1)) guarantee = wake_guarantee::busy;
    }
    weakest = std::max(weakest, guarantee);
    queue->is_hot_ = guarantee > wake_guarantee::reliable;
    return !queue->is_hot_;
  });
  return has_pending() ? weakest : wake_guarantee::idle;
}

void completion_poller::list_pending(std::vector<pending_operation>& list) {
  const std::scoped_lock lock{mutex_};
  const time_point now = get_time();
  set_start_times(now);
  for (const rdma_op& op : pending_) {
    list.push_back({.name = op.description, .bytes = op.byte_count, .age = now - op.start_time});
  }
}

// The scheduler destroys the aborted handlers afterwards, when no queue pair can access memory.
void completion_poller::shutdown() noexcept {
  const std::scoped_lock lock{mutex_};
  for (operation_owner* owner : owners_) owner->close();
  DOZE_ASSERT(pending_.empty());
}

}  // namespace doze::detail::verbs
