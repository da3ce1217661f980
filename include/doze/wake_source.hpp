#pragma once

#include <functional>
#include <memory>

#include <doze/arm_result.hpp>
#include <doze/detail/scheduler_service.hpp>

namespace doze {

/// A descriptor of the user's own that makes doze poll its pending operations.
///
/// Before a sleep doze calls `acknowledge`, if the descriptor was readable, and then `arm`.
/// Both run on a thread of the io_context, and must not throw or call doze. Either may be empty.
///
/// The descriptor is borrowed, and must stay open for as long as this object lives. A wake source
/// does not keep run() from returning. After a lost signal, the fallback timeout finds the work. If
/// `arm` keeps returning `busy`, or the descriptor stays readable, doze uses timer polling.
class wake_source {
 public:
  /// Throws system_error if epoll cannot monitor `descriptor`.
  wake_source(const asio::any_io_executor& executor, int descriptor,
              std::function<arm_result()> arm, std::function<void()> acknowledge,
              coverage source_coverage = coverage::some)
      : handle_(detail::add_wake_source(
            detail::scheduler_service::get_instance(executor).get_scheduler(), descriptor,
            std::move(arm), std::move(acknowledge), source_coverage)) {}

  wake_source(wake_source&&) noexcept = default;
  wake_source& operator=(wake_source&&) noexcept = default;

 private:
  std::shared_ptr<void> handle_;
};

}  // namespace doze
