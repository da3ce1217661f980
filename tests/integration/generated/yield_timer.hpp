// Makes a thread that spins inside MPI yield its core periodically.
//
// With more ranks than cores, each message of a spinning MPI costs a whole time slice, and not
// every MPI has an option to yield. The timer's signal would end doze's sleeps and hide a lost
// wake-up, so it is paused while an io_context runs, and is never enabled under the launcher.
#pragma once

namespace generated {

/// Until this is called, the classes below do nothing.
void enable_yield_timers();

/// Runs a timer for the calling thread.
class scoped_yield_timer {
 public:
  scoped_yield_timer();
  scoped_yield_timer(const scoped_yield_timer&) = delete;
  scoped_yield_timer& operator=(const scoped_yield_timer&) = delete;
  ~scoped_yield_timer();
};

/// Pauses the calling thread's timer.
class scoped_yield_pause {
 public:
  scoped_yield_pause();
  scoped_yield_pause(const scoped_yield_pause&) = delete;
  scoped_yield_pause& operator=(const scoped_yield_pause&) = delete;
  ~scoped_yield_pause();
};

}  // namespace generated
