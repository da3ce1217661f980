#include "program.hpp"

#include <array>
#include <chrono>

#include "steps.hpp"
#include "yield_timer.hpp"

namespace generated {
namespace {

/// The first steps create communicators, so that the later ones have several to choose from.
constexpr int creation_step_count = 3;
/// Virtual memory, of which only the pages that buffered sends use are touched.
constexpr int attached_byte_count = 256 << 20;

void start_compute_thread(interpreter& self) {
  const int rank = self.shared.draw_element(self.communicators.front().first_group);
  const std::chrono::milliseconds duration{self.shared.draw_integer(3, 20)};
  if (!self.enter_step({rank}, std::format("a thread computes for {} ms", duration.count())))
    return;
  self.compute_threads.emplace_back([deadline = std::chrono::steady_clock::now() + duration] {
    while (std::chrono::steady_clock::now() < deadline) continue;
  });
}

using step_function = void (*)(interpreter&);

/// Returns each kind of step as many times as its weight. A program lacks some kinds altogether,
/// which makes long runs of the others more likely.
std::vector<step_function> draw_step_mix(random_stream random, bool uses_windows,
                                         bool creates_communicators) {
  const std::array<std::pair<step_function, std::size_t>, 11> weights{{
      {run_ping_pong, 2},
      {run_shift, 2},
      {run_exchange, 3},
      {run_persistent_ring, 1},
      {run_fan_in, 3},
      {run_flood, 1},
      {run_cancellation, 1},
      {run_collectives, 14},
      {create_communicator, creates_communicators ? 1 : 0},
      {run_window_epoch, uses_windows ? 7 : 0},
      {start_compute_thread, random.draw_one_in(4) ? 1 : 0},
  }};
  std::vector<step_function> mix(10, run_transfer);
  for (const auto& [function, weight] : weights) {
    if (!random.draw_one_in(5)) mix.insert(mix.end(), weight, function);
  }
  return mix;
}

void run_step(interpreter& self, int index, const std::vector<step_function>& mix) {
  self.prepare_step(index);
  self.shared.draw_element(mix)(self);
  if (self.shared.draw_one_in(2)) run_dependency_chain(self);
}

/// Runs the steps that follow the creation steps, and frees all that the program has created.
void run_remaining_steps(interpreter& self, const std::vector<step_function>& mix, int step_count) {
  for (int index = creation_step_count; index < step_count; ++index) run_step(self, index, mix);
  self.prepare_step(step_count);
  self.wait_for_all_deferred();
  free_windows(self);
  free_communicators(self);
  set_current_step("end: all steps are complete");
}

}  // namespace

program_result run_program(std::uint64_t seed, const program_options& options) {
  static const auto attached_buffer = std::make_unique_for_overwrite<char[]>(attached_byte_count);
  MPI_Buffer_attach(attached_buffer.get(), attached_byte_count);

  // Each thread runs a program of its own, with the threads of the same index in the other ranks.
  random_stream random{seed};
  const int thread_count = random.draw_integer(1, options.thread_count);
  std::vector<MPI_Comm> bases(static_cast<std::size_t>(thread_count), MPI_COMM_WORLD);
  std::deque<interpreter> interpreters;
  for (MPI_Comm& base : bases) {
    set_current_step(std::format("start: the communicators of thread {}", interpreters.size()));
    if (!interpreters.empty()) MPI_Comm_dup(MPI_COMM_WORLD, &base);
    interpreter& self = interpreters.emplace_back(random.draw_bits(), base);
    for (int index = 0; index < creation_step_count; ++index) {
      run_step(self, index, {create_communicator});
    }
  }
  const bool uses_windows = options.uses_windows && !get_mpi_defects().breaks_windows;
  const auto run_thread = [&, mix_seed = random.draw_bits()](int index) {
    set_thread_index(index);
    const random_stream mix_random{combine_hashes(mix_seed, static_cast<unsigned>(index))};
    run_remaining_steps(interpreters[static_cast<std::size_t>(index)],
                        draw_step_mix(mix_random, uses_windows && index == 0,
                                      index == 0 || !get_mpi_defects().breaks_concurrent_creation),
                        options.step_count);
  };
  {
    std::vector<std::jthread> threads;
    for (int index = 1; index < thread_count; ++index) {
      threads.emplace_back([&, index] {
        const scoped_yield_timer timer;
        run_thread(index);
      });
    }
    run_thread(0);
    const scoped_yield_pause pause;
    threads.clear();
  }

  void* detached_buffer = nullptr;
  int detached_byte_count = 0;
  set_current_call("MPI_Buffer_detach");
  MPI_Buffer_detach(static_cast<void*>(&detached_buffer), &detached_byte_count);
  std::array<std::uint64_t, 2> sums{};
  for (interpreter& self : interpreters) {
    sums[0] =
        combine_hashes(sums[0], combine_hashes(self.digest, static_cast<unsigned>(self.rank)));
    if (self.async) sums[1] += self.async->get_unannounced_count();
  }
  set_current_call("the MPI_Allreduce of the digests");
  MPI_Allreduce(MPI_IN_PLACE, sums.data(), 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  set_current_call("the destructors");
  interpreters.clear();
  for (MPI_Comm& base : bases) {
    if (base != MPI_COMM_WORLD) MPI_Comm_free(&base);
  }
  return {.digest = sums[0], .unannounced_count = sums[1]};
}

}  // namespace generated
