// Settings and statistics of an executor's io_context. Any thread may call these.
#pragma once

#include <vector>

#include <doze/detail/scheduler_service.hpp>
#include <doze/statistics.hpp>
#include <doze/wait_policy.hpp>

namespace doze {

/// Sets how the executor's io_context waits. Until then it uses wait_policy::from_environment().
/// Throws std::invalid_argument if a limit is out of range.
inline void set_wait_policy(const asio::any_io_executor& executor, const wait_policy& policy) {
  detail::set_policy(detail::scheduler_service::get_instance(executor).get_scheduler(), policy);
}

inline wait_policy get_wait_policy(const asio::any_io_executor& executor) {
  return detail::get_policy(detail::scheduler_service::get_instance(executor).get_scheduler());
}

inline counters get_counters(const asio::any_io_executor& executor) {
  return detail::get_counters(detail::scheduler_service::get_instance(executor).get_scheduler());
}

/// The operations pending on the executor's io_context, oldest first.
inline std::vector<pending_operation> pending_operations(const asio::any_io_executor& executor) {
  return detail::list_pending(detail::scheduler_service::get_instance(executor).get_scheduler());
}

}  // namespace doze
