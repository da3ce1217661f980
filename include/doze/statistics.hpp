// Counters of polls and sleeps, and descriptions of pending operations.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include <doze/detail/config.hpp>

namespace doze {

/// Ends of sleeps, by cause. A sleep that two causes end at once counts under both.
struct wake_counters {
  std::uint64_t doorbell = 0;     ///< A rank on this host notified this one.
  std::uint64_t transport = 0;    ///< One of the MPI library's own descriptors had traffic.
  std::uint64_t rdma = 0;         ///< An RDMA channel had an event.
  std::uint64_t wake_source = 0;  ///< A doze::wake_source became readable.
  std::uint64_t timer = 0;        ///< Timer polling, or the fallback timeout.
  std::uint64_t local = 0;  ///< This process initiated or cancelled an operation, or called MPI.

  [[nodiscard]] constexpr std::uint64_t total() const noexcept {
    return doorbell + transport + rdma + wake_source + timer + local;
  }
};

/// Totals for one io_context since doze first used it.
struct counters {
  std::uint64_t completions = 0;  ///< Operations that completed.
  std::uint64_t tests = 0;        ///< Polls of MPI or of a completion queue.
  std::uint64_t yields = 0;       ///< Calls of sched_yield().
  std::uint64_t sleeps = 0;       ///< Sleeps with pending operations.
  std::uint64_t rings = 0;        ///< System calls made to wake another rank.
  std::uint64_t unannounced = 0;  ///< Times that only the fallback timeout found work.
  wake_counters wakeups;
  std::chrono::nanoseconds asleep{};
};

/// The totals of two contexts.
DOZE_API counters operator+(counters sum, const counters& addend) noexcept;

/// The counters in Prometheus's text format, for a metrics page.
DOZE_API std::string to_prometheus(const counters& totals);

/// An operation that was initiated and has not completed.
struct pending_operation {
  static constexpr int any = -1;   ///< As peer or tag: a wildcard.
  static constexpr int none = -2;  ///< As peer or tag: not known, or the operation has none.

  std::string_view name;  ///< "send", "receive", ... The text lives as long as the program.
  int peer = none;        ///< The rank, in the operation's own communicator.
  int tag = none;
  std::size_t bytes = 0;
  std::chrono::nanoseconds age{};  ///< With the resolution of a kernel tick.
};

/// One line, such as "send: peer 1, tag 7, 4096 bytes, pending for 2.004 s".
DOZE_API std::string to_string(const pending_operation& operation);

}  // namespace doze
