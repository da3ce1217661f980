// Runs random programs on toy_mpi under the real wake-up protocol, with a simulated clock.
//
// DOZE_TEST_FIRST_SEED and DOZE_TEST_SEED_COUNT select other seeds than the default ones.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <sstream>

#include "unit/simulation/simulated_rank.hpp"

namespace doze::simulation {
namespace {

using namespace std::chrono_literals;

enum class event_reporting : unsigned char { all_ranks, no_rank, some_ranks };

class simulated_job {
 public:
  simulated_job(unsigned seed, event_reporting reporting, bool has_small_pools)
      : random_(seed),
        rank_count_(random_.draw_integer(2, 5)),
        transport_(draw_transport(reporting, has_small_pools)),
        program_(generate_program(random_, rank_count_, random_.draw_integer(1, 16))),
        mpi_(rank_count_, transport_),
        host_(rank_count_) {
    for (int rank = 0; rank < rank_count_; ++rank) {
      const driver_options options{
          .type = random_.draw_flag(10) ? driver_type::test_loop
                                        : static_cast<driver_type>(random_.draw_integer(0, 1)),
          .has_exact_events = reporting == event_reporting::some_ranks
                                  ? random_.draw_flag(50)
                                  : reporting == event_reporting::all_ranks,
          .spin_time = random_.draw_flag(50) ? 0us : 25us};
      ranks_.emplace_back(host_, mpi_, random_, program_, rank, options);
    }
    // The timers for first connections would hide a lost wake-up.
    if (random_.draw_flag(90)) connect_processes(host_);
  }

  /// Returns false if the job makes no progress for so long that a fallback timeout would expire.
  bool run_to_completion() {
    time_point last_progress_time = host_.now;
    while (!std::ranges::all_of(ranks_, &simulated_rank::is_finished)) {
      simulated_rank& rank = get_next_rank();
      if (rank.get_resume_time() - last_progress_time > wait_policy{}.longest_sleep) return false;
      const int progress_count = mpi_.get_progress_count();
      const std::size_t instruction_index = rank.get_instruction_index();
      run_step(rank);
      if (progress_count != mpi_.get_progress_count() ||
          instruction_index != rank.get_instruction_index()) {
        last_progress_time = host_.now;
      }
    }
    return true;
  }

  /// Returns how many times ranks fall asleep in the next `length` of time.
  int count_sleeps(duration length) {
    constexpr int max_step_count = 1'000'000;
    const time_point end = host_.now + length;
    int sleep_count = 0;
    for (int step_count = 0; get_next_rank().get_resume_time() < end; ++step_count) {
      if (step_count == max_step_count) return max_step_count;  // A livelock.
      simulated_rank& rank = get_next_rank();
      run_step(rank);
      sleep_count += rank.is_sleeping() ? 1 : 0;
    }
    host_.now = end;
    return sleep_count;
  }

  [[nodiscard]] bool is_asleep() const {
    return std::ranges::all_of(ranks_, [](const simulated_rank& rank) {
      return rank.get_options().type == driver_type::test_loop ||
             rank.get_resume_time() == time_point::max();
    });
  }

  [[nodiscard]] int get_rank_count() const { return rank_count_; }

  [[nodiscard]] std::string describe() const {
    constexpr std::array driver_names{"scheduler", "blocking_call", "test_loop"};
    std::ostringstream output;
    output << "queue_capacity " << transport_.queue_capacity << ", has_queue_per_sender "
           << transport_.has_queue_per_sender << ", pool_size " << transport_.pool_size
           << ", completes_queued_sends " << transport_.completes_queued_sends << '\n'
           << format_program(program_);
    for (int index = 0; const simulated_rank& rank : ranks_) {
      output << "rank " << index << ": "
             << driver_names[std::to_underlying(rank.get_options().type)] << ", has_exact_events "
             << rank.get_options().has_exact_events << ", at instruction "
             << rank.get_instruction_index() << ", has_timer "
             << (rank.get_resume_time() != time_point::max()) << ", has_work "
             << mpi_.has_work(index) << '\n';
      ++index;
    }
    return output.str();
  }

 private:
  transport_options draw_transport(event_reporting reporting, bool has_small_pools) {
    // Without exact events, the drivers poll often enough to empty a receive queue.
    const bool may_leave_packets = reporting == event_reporting::all_ranks;
    return {.queue_capacity = random_.draw_integer(1, 4),
            .has_queue_per_sender = random_.draw_flag(50),
            .pool_size = has_small_pools ? random_.draw_integer(1, 6) : 1000,
            .completes_queued_sends = random_.draw_flag(50),
            .packets_per_poll = may_leave_packets && random_.draw_flag(50) ? 1 : 1000,
            .packets_per_large_message = random_.draw_integer(2, 8)};
  }

  simulated_rank& get_next_rank() {
    return *std::ranges::min_element(ranks_, {}, &simulated_rank::get_resume_time);
  }

  void run_step(simulated_rank& rank) {
    host_.now = rank.get_resume_time();
    rank.run_step();
  }

  random_source random_;
  int rank_count_;
  transport_options transport_;
  program program_;
  toy_mpi mpi_;
  detail::simulated_host host_;
  std::deque<simulated_rank> ranks_;
};

unsigned read_number(const char* variable, unsigned default_value) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): one thread runs.
  return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : default_value;
}

void check_random_jobs(event_reporting reporting, bool has_small_pools, unsigned default_count) {
  const unsigned first_seed = read_number("DOZE_TEST_FIRST_SEED", 1);
  const unsigned seed_count = read_number("DOZE_TEST_SEED_COUNT", default_count);
  for (unsigned seed = first_seed; seed < first_seed + seed_count; ++seed) {
    simulated_job job{seed, reporting, has_small_pools};
    if (!job.run_to_completion()) {
      FAIL_CHECK("seed " << seed << " needs the fallback timeout\n" << job.describe());
      continue;
    }
    job.count_sleeps(200ms);
    const int sleep_count = job.count_sleeps(200ms);
    // Without exact events each rank keeps a sparse timer, and wakes its dependencies.
    const bool is_quiet = reporting == event_reporting::all_ranks
                              ? sleep_count == 0 && job.is_asleep()
                              : sleep_count <= 30 * job.get_rank_count() * job.get_rank_count();
    if (!is_quiet) {
      FAIL_CHECK("seed " << seed << " sleeps " << sleep_count
                         << " times in 200 ms without progress\n"
                         << job.describe());
    }
  }
}

}  // namespace

TEST_CASE("simulation: exact events, ample buffers") {
  check_random_jobs(event_reporting::all_ranks, false, 600);
}

TEST_CASE("simulation: exact events, few buffers") {
  check_random_jobs(event_reporting::all_ranks, true, 600);
}

TEST_CASE("simulation: no events, ample buffers") {
  check_random_jobs(event_reporting::no_rank, false, 100);
}

TEST_CASE("simulation: no events, few buffers") {
  check_random_jobs(event_reporting::no_rank, true, 100);
}

TEST_CASE("simulation: exact events on some ranks") {
  check_random_jobs(event_reporting::some_ranks, true, 100);
}

}  // namespace doze::simulation
