// Reports the step and the call that each thread is in when a seed stalls or fails.
//
// The watchdog is a signal handler. A watchdog thread would change how doze waits, because doze
// treats a process with several threads differently.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace generated {

inline constexpr int max_thread_count = 8;
/// As the step_index of set_current_call(): the operation belongs to the current step.
inline constexpr int current_step = -1;

/// After `timeout`, prints the state of each thread and exits. A timeout of 0 never expires.
void start_watchdog(int rank, std::uint64_t seed, std::chrono::seconds timeout);

/// Prints the calling thread's state and stack at a fatal signal. Call it after MPI_Init.
void install_crash_handlers();

/// Selects the record that the calling thread writes to.
void set_thread_index(int thread_index);
void set_current_step(std::string_view description);
/// `name` must be a string literal. `step_index` is the step that initiated the awaited operation.
void set_current_call(const char* name, int step_index = current_step);

/// With tracing enabled, each step, call and result is printed on standard error.
void enable_tracing();
bool is_tracing_enabled();
void print_trace(std::string_view text);

[[noreturn]] void abort_job(const char* reason);

}  // namespace generated
