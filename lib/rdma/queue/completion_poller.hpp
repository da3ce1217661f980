#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <typeindex>
#include <unordered_set>
#include <vector>

#include "rdma/native_handles.hpp"
#include "rdma/queue/operation_list.hpp"
#include "rdma/queue/pollable_queue.hpp"
#include "scheduler/scheduler.hpp"

namespace doze::detail::verbs {

/// An object that holds pending operations. The poller calls it with its lock held.
class operation_owner {
 public:
  virtual void cancel(rdma_op& op, cancellation type) = 0;
  /// Stops the device from accessing the memory of the pending operations, and aborts them.
  virtual void close() noexcept = 0;

 protected:
  ~operation_owner() = default;
};

/// Monitors one of rdma-core's descriptors. Construction and destruction need exclusive access.
class event_reader {
 public:
  event_reader(const event_reader&) = delete;
  event_reader& operator=(const event_reader&) = delete;

  /// Called in each time slice. `is_readable` is whether epoll reported the descriptor.
  virtual void read_events(bool is_readable) = 0;
  virtual void prepare_sleep() {}

 protected:
  event_reader(completion_poller& owner, int descriptor);
  ~event_reader();

  completion_poller& poller_;

 private:
  friend class completion_poller;

  epoll_registration registration_;
};

/// The event source that serves all RDMA objects of one scheduler. One lock guards them all.
///
/// A queue with recent activity is *hot*, and every poll reads it. The others are *cold* and armed:
/// each poll reads one of them in round-robin order, and a completion event makes one hot again.
/// The cost of a poll therefore does not depend on the number of idle connections.
class completion_poller final : public event_source {
 public:
  /// Holds ownership of the scheduler, and then the poller's lock. It is required to add or remove
  /// a descriptor outside a time slice.
  class exclusive_access {
   public:
    explicit exclusive_access(completion_poller& owner)
        : ownership_(owner.scheduler_), lock_(owner.mutex_) {}

   private:
    scheduler::scoped_ownership ownership_;
    std::scoped_lock<biased_lock> lock_;
  };

  explicit completion_poller(scheduler& owner) noexcept : scheduler_(owner) {}

  /// Returns the poller of `owner`. The pointer shares ownership of the scheduler.
  static std::shared_ptr<completion_poller> get_instance(scheduler& owner);

  /// Creates a `State` that is constructed and destroyed with exclusive access.
  template <class State, class... Args>
  static std::shared_ptr<State> create_state(scheduler& owner, Args&&... args) {
    const std::shared_ptr<completion_poller> self = get_instance(owner);
    State* created = [&] {
      const exclusive_access access{*self};
      return new State(*self, std::forward<Args>(args)...);
    }();
    return {created, [self](State* state) {
              const exclusive_access access{*self};
              delete state;
            }};
  }

  [[nodiscard]] std::scoped_lock<biased_lock> lock() { return std::scoped_lock{mutex_}; }
  [[nodiscard]] bool is_locked() const noexcept { return mutex_.is_locked(); }
  [[nodiscard]] scheduler& get_scheduler() const noexcept { return scheduler_; }

  // The remaining functions require the lock.

  /// Marks `op` as pending until complete(). `description` and `byte_count` are for diagnostics.
  void add_pending(rdma_op& op, operation_owner& owner, const char* description,
                   std::size_t byte_count = 0) noexcept;
  /// Queues the handler of `op`. An error that is already stored in `op` overrides `error`.
  void complete(rdma_op& op, error_code error = {}) noexcept;

  template <class Op>
  void complete_all(operation_list<Op>& list, error_code error) noexcept {
    while (!list.empty()) complete(pop_front(list), error);
  }

  /// Registers an object to be closed when the io_context shuts down.
  void add_owner(operation_owner& owner) { owners_.insert(&owner); }
  void remove_owner(operation_owner& owner) noexcept { owners_.erase(&owner); }

  void add_queue(pollable_queue& queue);
  void remove_queue(pollable_queue& queue) noexcept;
  void mark_hot(pollable_queue& queue) noexcept;

  /// Returns the `T` that this poller's objects share for `handle`, calling `create` if none
  /// exists.
  template <class T, class Factory>
  std::shared_ptr<T> get_shared(const void* handle, Factory create) {
    DOZE_ASSERT(is_locked());
    std::erase_if(shared_objects_, [](const auto& entry) { return entry.second.expired(); });
    const std::pair key{std::type_index{typeid(T)}, handle};
    if (const auto found = shared_objects_.find(key); found != shared_objects_.end()) {
      return std::static_pointer_cast<T>(found->second.lock());
    }
    std::shared_ptr<T> object = create();
    shared_objects_[key] = object;
    return object;
  }

 private:
  friend class event_reader;

  [[nodiscard]] bool has_pending() const noexcept override { return has_pending_.load(relaxed); }
  void poll() override;
  void poll_all() override;
  void begin_slice(time_point now) override;
  wake_guarantee arm(time_point now) override;
  [[nodiscard]] bool signalled() const noexcept override { return found_unsolicited_; }
  void list_pending(std::vector<pending_operation>& list) override;
  void shutdown() noexcept override;

  void poll_queues(unsigned max_attempts);
  bool poll_queue(pollable_queue& queue, unsigned max_attempts);
  void set_start_times(time_point now) noexcept;
  bool read_events();

  static constexpr auto relaxed = std::memory_order_relaxed;

  scheduler& scheduler_;
  biased_lock mutex_;

  // Guarded by mutex_.
  std::atomic<bool> has_pending_ = false;  // Equals !pending_.empty(); readable without the lock.
  operation_list<rdma_op, pending_list_hook> pending_;
  std::unordered_set<operation_owner*> owners_;
  std::vector<event_reader*> readers_;
  std::vector<pollable_queue*> queues_;
  std::vector<pollable_queue*> hot_queues_;
  std::size_t cold_queue_index_ = 0;
  std::map<std::pair<std::type_index, const void*>, std::weak_ptr<void>> shared_objects_;

  // Guarded by ownership of the scheduler.
  time_point last_descriptor_check_;
  // A solicited-only queue had entries since arm(), so a timer wake-up is not a missed event.
  bool found_unsolicited_ = false;
};

}  // namespace doze::detail::verbs
