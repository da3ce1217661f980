// A seeded random workload. Every rank draws the same operations, so it knows what to expect.
// DOZE_TEST_OPERATIONS is the minimum operation count of the job, and DOZE_TEST_SEED the seed.
#include <deque>
#include <list>
#include <random>

#include "mpi/fixture.hpp"

namespace doze::test {
namespace {

using namespace asio::experimental::awaitable_operators;
using int_vector = std::vector<int>;

/// The operations of one coroutine, on its own communicator.
class workload {
 public:
  workload(const asio::any_io_executor& executor, unsigned seed)
      : comm_(executor, scoped_comm_.native_comm),
        shared_random_(seed),
        local_random_(seed * 977 + static_cast<unsigned>(rank_)) {}

  task run_operations(long operation_count) {
    window_ = co_await mpi::window<int>::async_allocate(comm_, get_rank_count(), use_awaitable);
    while (operation_count_ < operation_count) {
      if (draw_index(50) == 0) change_policy();
      if (local_random_() % (40 * get_rank_count()) == 0)
        co_await async_sleep(1us * (local_random_() % 1500));
      const unsigned kind = draw_index(100);
      if (kind < 80) co_await exchange_burst();
      if (kind >= 80 && kind < 98) co_await run_collective();
      if (kind == 98) co_await increment_remote_counter();
      if (kind == 99 && draw_index(8) == 0) co_await split_communicator();
    }
    co_await window_.async_free(use_awaitable);
  }

  [[nodiscard]] const asio::any_io_executor& get_executor() const { return executor_; }
  [[nodiscard]] MPI_Comm native_handle() const { return scoped_comm_.native_comm; }

  long failure_count = 0;

 private:
  struct message_spec {
    std::size_t size;
    int first_value;
  };

  unsigned draw_index(unsigned choices) {
    return static_cast<unsigned>(shared_random_() % choices);
  }
  [[nodiscard]] std::size_t get_rank_count() const { return static_cast<std::size_t>(size_); }
  std::size_t draw_size() {
    const unsigned kind = draw_index(2000);
    return 1 + draw_index(kind == 0 ? 100000 : kind < 40 ? 4000 : 20);
  }
  void record_check(bool is_correct) { failure_count += is_correct ? 0 : 1; }

  void change_policy() {
    const std::array modes{wait_mode::adaptive, wait_mode::sleep, wait_mode::yield};
    // A spinning rank delays the others unless each thread has a core.
    const wait_mode mode =
        draw_index(100) == 0 && size_ == 2 ? wait_mode::spin : modes[local_random_() % 3];
    set_wait_policy(
        executor_, {.mode = mode, .spin_time = 1us * (local_random_() % 100), .longest_sleep = 3s});
  }

  /// Each rank sends a burst of messages to the rank at a random offset.
  task exchange_burst() {
    const int shift = 1 + static_cast<int>(draw_index(static_cast<unsigned>(size_ - 1)));
    std::vector<message_spec> burst(1 + draw_index(draw_index(10) == 0 ? 200 : 12));
    for (message_spec& item : burst) item = {draw_size(), static_cast<int>(operation_count_ += 2)};
    const tag message_tag{++round_count_ % 30000};
    co_await (send_burst(burst, (rank_ + shift) % size_, message_tag) &&
              receive_burst(burst, (rank_ + size_ - shift) % size_, message_tag));
  }

  task send_burst(const std::vector<message_spec>& burst, int peer, tag message_tag) {
    for (const message_spec& item : burst) {
      int_vector data = make_sequence(item.size, item.first_value + rank_);
      const auto variant = local_random_() % 8;
      if (variant == 0) {
        co_await comm_.async_send_synchronous(data, peer, message_tag, use_awaitable);
      } else if (variant == 1) {
        const auto request = mpi::persistent_request::send(comm_, data, peer, message_tag);
        co_await request.async_start(use_awaitable);
      } else if (variant < 5) {
        co_await comm_.async_send(std::move(data), peer, message_tag, use_awaitable);
      } else {
        co_await comm_.async_send(data, peer, message_tag, deferred);
      }
    }
  }

  task receive_burst(const std::vector<message_spec>& burst, int peer, tag message_tag) {
    for (const message_spec& item : burst) {
      int_vector data(item.size);
      const auto variant = local_random_() % 8;
      if (variant == 0) {
        data =
            (co_await comm_.async_receive_message<int>(peer, message_tag, 1 << 20, use_awaitable))
                .data;
      } else if (variant == 1) {
        auto match = co_await comm_.async_matched_probe(peer, message_tag, use_awaitable);
        co_await comm_.async_receive(data, std::move(match), use_awaitable);
      } else if (variant == 2) {
        record_check((co_await comm_.async_probe(peer, message_tag, use_awaitable)).count<int>() ==
                     item.size);
        co_await comm_.async_receive(data, mpi::any_source, message_tag, use_awaitable);
      } else if (variant == 3) {
        const auto request = mpi::persistent_request::receive(comm_, data, peer, message_tag);
        while (
            was_cancelled(co_await request.async_start(cancel_after(draw_timeout(), use_tuple)))) {
        }
      } else if (variant == 4) {
        while (was_cancelled(co_await comm_.async_receive(
            data, peer, message_tag, cancel_after(draw_timeout(), use_tuple)))) {
        }
      } else {
        co_await comm_.async_receive(data, peer, message_tag, deferred);
      }
      record_check(data == make_sequence(item.size, item.first_value + peer));
    }
  }

  std::chrono::microseconds draw_timeout() {
    return 1us * (local_random_() % (100 * get_rank_count()));
  }
  bool was_cancelled(const std::tuple<error_code, mpi::status>& result) {
    const error_code error = std::get<0>(result);
    record_check(!error || error == asio::error::operation_aborted);
    return error == asio::error::operation_aborted;
  }

  task run_collective() {
    const std::size_t count = 1 + draw_size() / get_rank_count();
    const int root = static_cast<int>(draw_index(static_cast<unsigned>(size_)));
    const int base = static_cast<int>(++operation_count_);
    const unsigned kind = draw_index(8);
    int_vector local_values = make_sequence(count, base + rank_);
    int_vector result(count);
    int_vector all_values(count * get_rank_count());
    if (kind == 0) {
      co_await comm_.async_barrier(use_awaitable);
    } else if (kind == 1) {
      co_await comm_.async_broadcast(local_values, root, use_awaitable);
      record_check(local_values == make_sequence(count, base + root));
    } else if (kind == 2) {
      co_await comm_.async_allreduce(local_values, result, MPI_MAX, use_awaitable);
      record_check(result == make_sequence(count, base + size_ - 1));
    } else if (kind == 3) {
      co_await comm_.async_reduce(local_values, result, MPI_MIN, root, use_awaitable);
      record_check(rank_ != root || result == make_sequence(count, base));
    } else if (kind == 4) {
      co_await comm_.async_scan(local_values, result, MPI_MIN, use_awaitable);
      record_check(result == make_sequence(count, base));
    } else if (kind == 5) {
      co_await comm_.async_allgather(local_values, all_values, use_awaitable);
      record_check(all_values.back() == local_values.back() - rank_ + size_ - 1);
    } else if (kind == 6) {
      all_values = make_sequence(all_values.size(), base);
      co_await comm_.async_scatter(all_values, result, root, use_awaitable);
      record_check(result == make_sequence(count, base + rank_ * static_cast<int>(count)));
    } else {
      const int previous = (rank_ + size_ - 1) % size_;
      co_await comm_.async_send_receive(local_values, (rank_ + 1) % size_, tag{30000}, result,
                                        previous, tag{30000}, use_awaitable);
      record_check(result == make_sequence(count, base + previous));
    }
  }

  /// Each origin has its own counter on each target.
  task increment_remote_counter() {
    const mpi::progress_guard guard{executor_};
    const std::size_t target = local_random_() % get_rank_count();
    const int fetched_count = co_await window_.async_fetch_and_op(
        1, static_cast<int>(target), static_cast<std::size_t>(rank_), MPI_SUM, use_awaitable);
    record_check(fetched_count == expected_counts_[target]++);
    co_await window_.async_flush(static_cast<int>(target), use_awaitable);
    co_await comm_.async_barrier(use_awaitable);
    operation_count_ += 3;
  }

  task split_communicator() {
    const auto half = co_await comm_.async_split(rank_ % 2, 0, use_awaitable);
    record_check(half->rank() == rank_ / 2);
    co_await half->async_barrier(use_awaitable);
    operation_count_ += 2;
  }

  scoped_comm scoped_comm_;
  mpi::communicator comm_;
  asio::any_io_executor executor_ = comm_.get_executor();
  int rank_ = comm_.rank();
  int size_ = comm_.size();
  std::minstd_rand shared_random_;
  std::minstd_rand local_random_;  // Seeded differently on each rank.
  mpi::window<int> window_;
  int_vector expected_counts_ = int_vector(get_rank_count());
  long operation_count_ = 0;
  int round_count_ = 0;
};

/// Runs a third of DOZE_TEST_OPERATIONS, in two concurrent workloads.
void run_workloads(std::size_t context_count, std::size_t thread_count) {
  std::deque<asio::io_context> io_contexts(context_count);
  std::list<workload> workloads;
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const long operation_count = get_env_int("DOZE_TEST_OPERATIONS", 60000) / (6 * size) + 1;
  for (std::size_t i = 0; i < 2; ++i) {
    asio::any_io_executor executor = io_contexts[i % context_count].get_executor();
    if (thread_count > context_count) executor = asio::make_strand(executor);
    const auto seed = static_cast<std::size_t>(get_env_int("DOZE_TEST_SEED", 1));
    workload& added =
        workloads.emplace_back(executor, 100 * seed + 10 * context_count + 2 * thread_count + i);
    spawn_task(added.get_executor(), added.run_operations(operation_count));
  }
  {
    std::vector<std::jthread> pool;
    for (std::size_t i = 0; i < thread_count; ++i)
      pool.emplace_back([&, i] { io_contexts[i % context_count].run(); });
  }
  std::uint64_t completions = 0;
  for (asio::io_context& io : io_contexts) {
    completions += get_counters(io.get_executor()).completions;
    CHECK(get_counters(io.get_executor()).unannounced == 0);
  }
  CHECK(completions >= static_cast<std::uint64_t>(2 * operation_count));
  for (const workload& item : workloads) {
    CHECK(item.failure_count == 0);
    wait_at_barrier();
    int has_unmatched_message = 0;
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, item.native_handle(), &has_unmatched_message,
               MPI_STATUS_IGNORE);
    CHECK(has_unmatched_message == 0);
  }
}

}  // namespace

TEST_SUITE_BEGIN("workload");

TEST_CASE("one thread") { run_workloads(1, 1); }
TEST_CASE("two threads on one io_context") { run_workloads(1, 2); }
TEST_CASE("two io_contexts") { run_workloads(2, 2); }

}  // namespace doze::test
