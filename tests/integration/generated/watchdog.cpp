#include "watchdog.hpp"

#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <format>

namespace generated {
namespace {

/// Null-terminated text that the signal handler can print without allocating.
struct thread_record {
  std::array<char, 400> step{};
  std::array<char, 100> call{};
};

std::array<thread_record, max_thread_count> thread_records;
thread_local std::size_t record_index = 0;
std::array<char, 60> job_prefix{};
bool is_tracing = false;
std::array<struct sigaction, NSIG> previous_actions{};

template <std::size_t Size>
void store_text(std::array<char, Size>& destination, std::string_view text) {
  destination[text.copy(destination.data(), Size - 1)] = '\0';
}

/// Async-signal-safe. Each line is one write(), so that the lines of different ranks do not mix.
void print_record(std::string_view event, std::size_t thread_index) {
  const thread_record& record = thread_records[thread_index];
  std::array<char, 1024> line{};
  const char* end =
      std::format_to_n(line.data(), line.size(), "{}: {} thread {}: {}; in {}\n", event,
                       job_prefix.data(), thread_index, record.step.data(), record.call.data())
          .out;
  std::ignore = write(STDERR_FILENO, line.data(), static_cast<std::size_t>(end - line.data()));
}

void report_stall(int /*signal_number*/) {
  for (std::size_t index = 0; index < thread_records.size(); ++index) {
    if (thread_records[index].step[0] != '\0') print_record("stall", index);
  }
  // The process manager kills the job at the first exit, so let the other ranks report first.
  sleep(2);  // NOLINT(concurrency-mt-unsafe)
  _exit(EXIT_FAILURE);
}

void report_crash(int signal_number) {
  print_record("crash", record_index);
  std::array<void*, 32> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
  sigaction(signal_number, &previous_actions[static_cast<std::size_t>(signal_number)], nullptr);
  std::ignore = raise(signal_number);
}

}  // namespace

void install_crash_handlers() {
  struct sigaction action{};
  action.sa_handler = report_crash;
  for (const int signal_number : {SIGSEGV, SIGBUS, SIGFPE, SIGABRT}) {
    sigaction(signal_number, &action, &previous_actions[static_cast<std::size_t>(signal_number)]);
  }
}

void start_watchdog(int rank, std::uint64_t seed, std::chrono::seconds timeout) {
  store_text(job_prefix, std::format("seed {} rank {}", seed, rank));
  thread_records = {};
  std::ignore = std::signal(SIGALRM, report_stall);
  alarm(static_cast<unsigned>(timeout.count()));
}

void set_thread_index(int thread_index) { record_index = static_cast<std::size_t>(thread_index); }

void set_current_step(std::string_view description) {
  store_text(thread_records[record_index].step, description);
  store_text(thread_records[record_index].call, "no MPI call");
  print_trace(description);
}

void set_current_call(const char* name, int step_index) {
  auto& call = thread_records[record_index].call;
  if (step_index == current_step) {
    store_text(call, name);
  } else {
    store_text(call, std::format("{} (initiated in step {})", name, step_index));
  }
  if (is_tracing) print_trace(std::format("  {}", call.data()));
}

void enable_tracing() { is_tracing = true; }

bool is_tracing_enabled() { return is_tracing; }

void print_trace(std::string_view text) {
  if (!is_tracing) return;
  const auto line = std::format("{} thread {}: {}\n", job_prefix.data(), record_index, text);
  std::ignore = std::fputs(line.c_str(), stderr);
}

void abort_job(const char* reason) {
  print_record(std::format("error: {}", reason), record_index);
  _exit(EXIT_FAILURE);
}

}  // namespace generated
