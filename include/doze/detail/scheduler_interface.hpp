// The interface between the compiled scheduler and the event loop that drives it. It has no Asio
// type, so the libraries work with any choice of Asio's configuration macros.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <doze/arm_result.hpp>
#include <doze/detail/config.hpp>
#include <doze/statistics.hpp>
#include <doze/wait_policy.hpp>

namespace doze::detail {

class scheduler;

/// The event loop's side. The scheduler never makes two of these calls concurrently.
class scheduler_driver {
 public:
  /// Calls run_slice(posted) soon, but not from inside this call.
  virtual void post_slice() = 0;
  /// Calls run_slice(descriptor) once, when the scheduler's descriptor is readable. This wait must
  /// not count as outstanding work.
  virtual void watch_descriptor() = 0;
  /// Sets whether the event loop must keep running although nothing is posted.
  virtual void keep_running(bool has_work) noexcept = 0;
  /// Whether the event loop has been told to run no more handlers.
  [[nodiscard]] virtual bool stopped() const noexcept { return false; }

 protected:
  ~scheduler_driver() = default;
};

enum class slice_trigger : unsigned char { posted, descriptor };

DOZE_API std::shared_ptr<scheduler> make_scheduler(scheduler_driver& driver);
DOZE_API int get_descriptor(const scheduler& target) noexcept;
DOZE_API void run_slice(scheduler& target, slice_trigger trigger);
DOZE_API void shut_down(scheduler& target) noexcept;

DOZE_API void set_policy(scheduler& target, const wait_policy& policy);
DOZE_API wait_policy get_policy(scheduler& target);
DOZE_API counters get_counters(scheduler& target);
DOZE_API std::vector<pending_operation> list_pending(scheduler& target);

/// Monitors the user's `descriptor` for as long as the returned handle lives.
DOZE_API std::shared_ptr<void> add_wake_source(scheduler& target, int descriptor,
                                               std::function<arm_result()> arm,
                                               std::function<void()> acknowledge,
                                               coverage source_coverage);

}  // namespace doze::detail
