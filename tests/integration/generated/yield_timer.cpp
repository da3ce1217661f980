#include "yield_timer.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <ctime>
#include <optional>

#include "watchdog.hpp"

namespace generated {
namespace {

constexpr long yield_interval_nanoseconds = 100'000;

bool are_yield_timers_enabled = false;
thread_local std::optional<timer_t> thread_timer;
thread_local std::atomic<bool> is_timer_running = false;

/// The timer is one-shot. A periodic one could expire during each yield, and starve the thread.
void set_timer_running(bool is_running) {
  is_timer_running = is_running;
  const itimerspec setting{{}, {0, is_running ? yield_interval_nanoseconds : 0}};
  if (thread_timer) timer_settime(*thread_timer, 0, &setting, nullptr);
}

void handle_timer_signal(int /*signal_number*/) {
  syscall(SYS_sched_yield);  // doze interposes sched_yield(), which is not async-signal-safe.
  if (is_timer_running) set_timer_running(true);
}

}  // namespace

void enable_yield_timers() {
  struct sigaction action{};
  action.sa_handler = handle_timer_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGURG, &action, nullptr);
  are_yield_timers_enabled = true;
}

scoped_yield_timer::scoped_yield_timer() {
  if (!are_yield_timers_enabled) return;
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SIGURG;
  event._sigev_un._tid = gettid();  // glibc 2.36 lacks the name sigev_notify_thread_id.
  if (timer_create(CLOCK_MONOTONIC, &event, &thread_timer.emplace()) != 0) {
    abort_job("timer_create failed");
  }
  set_timer_running(true);
}

scoped_yield_timer::~scoped_yield_timer() {
  set_timer_running(false);
  if (thread_timer) timer_delete(*thread_timer);
  thread_timer.reset();
}

scoped_yield_pause::scoped_yield_pause() { set_timer_running(false); }

scoped_yield_pause::~scoped_yield_pause() { set_timer_running(true); }

}  // namespace generated
