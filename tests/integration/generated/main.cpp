// Runs the generated programs of a range of seeds in one MPI job, and prints a digest for each.
#include <mpi.h>

#include <charconv>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <print>
#include <span>
#include <string_view>

#include "async_api.hpp"
#include "program.hpp"
#include "watchdog.hpp"
#include "yield_timer.hpp"

namespace generated {
namespace {

constexpr std::string_view usage = R"(Usage: PROGRAM FIRST_SEED LAST_SEED [OPTION...]
  --steps=COUNT      Steps in each program (default 40). A smaller COUNT runs a prefix of them.
  --threads=COUNT    Use 1 to COUNT threads in each rank, under MPI_THREAD_MULTIPLE (at most 8).
  --timeout=SECONDS  Report a seed that takes longer as a stall (default 60; 0 disables this).
  --no-windows       Generate no one-sided access.
  --yield            Yield the core periodically while MPI spins. Do not use with the launcher.
  --trace            Print each step, call and result on standard error.)";

struct job_options : program_options {
  int first_seed = 0;
  int last_seed = 0;
  int timeout_seconds = 60;
};

[[noreturn]] void exit_with_usage(std::string_view problem) {
  std::println(stderr, "{}\n{}", problem, usage);
  std::_Exit(2);
}

int parse_integer(std::string_view name, std::string_view text, int minimum, int maximum) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || value < minimum || value > maximum) {
    exit_with_usage(
        std::format("{} is '{}', expected an integer from {} to {}", name, text, minimum, maximum));
  }
  return value;
}

job_options parse_arguments(std::span<char*> arguments) {
  constexpr int max_seed = std::numeric_limits<int>::max() - 1;
  if (arguments.size() < 3) exit_with_usage("FIRST_SEED and LAST_SEED are required");
  job_options options;
  options.first_seed = parse_integer("FIRST_SEED", arguments[1], 0, max_seed);
  options.last_seed = parse_integer("LAST_SEED", arguments[2], options.first_seed, max_seed);
  for (const std::string_view argument : arguments.subspan(3)) {
    const std::string_view name = argument.substr(0, argument.find('='));
    const std::string_view value = argument.substr(std::min(name.size() + 1, argument.size()));
    if (name == "--steps") {
      options.step_count = parse_integer(name, value, 3, 500);
    } else if (name == "--threads") {
      options.thread_count = parse_integer(name, value, 1, max_thread_count);
    } else if (name == "--timeout") {
      options.timeout_seconds = parse_integer(name, value, 0, 86'400);
    } else if (argument == "--no-windows") {
      options.uses_windows = false;
    } else if (argument == "--yield") {
      enable_yield_timers();
    } else if (argument == "--trace") {
      enable_tracing();
    } else {
      exit_with_usage(std::format("unknown option '{}'", argument));
    }
  }
  return options;
}

void run_seeds(const job_options& options) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const auto environment = make_async_environment();
  const scoped_yield_timer timer;
  for (int seed = options.first_seed; seed <= options.last_seed; ++seed) {
    start_watchdog(rank, static_cast<unsigned>(seed),
                   std::chrono::seconds{options.timeout_seconds});
    const double start_time = MPI_Wtime();
    const program_result result = run_program(static_cast<unsigned>(seed), options);
    if (rank != 0) continue;
    std::println("seed {} digest {:016x} milliseconds {:.1f} unannounced {}", seed, result.digest,
                 (MPI_Wtime() - start_time) * 1e3, result.unannounced_count);
    std::ignore = std::fflush(stdout);
  }
}

}  // namespace
}  // namespace generated

int main(int argc, char** argv) {
  const auto options = generated::parse_arguments({argv, static_cast<std::size_t>(argc)});
  const int required_level = options.thread_count > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED;
  int provided_level = 0;
  MPI_Init_thread(&argc, &argv, required_level, &provided_level);
  if (provided_level < required_level) generated::abort_job("MPI lacks the required thread level");
  generated::install_crash_handlers();
  generated::run_seeds(options);
  generated::set_current_call("MPI_Finalize");
  MPI_Finalize();
}
