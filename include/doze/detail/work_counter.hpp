#pragma once

#include <doze/detail/asio.hpp>

#include <boost/asio/io_context.hpp>

namespace doze::detail {

/// Adjusts the count of outstanding work of an io_context, in either order. A work guard or a
/// tracked executor can only increment the count first.
class work_counter {
 public:
#ifdef BOOST_ASIO_NO_TS_EXECUTORS
  // This configuration removes on_work_started() and on_work_finished(), and Asio has no public
  // replacement. These are the functions that they call.
  explicit work_counter(asio::io_context& context)
      : scheduler_(&asio::use_service<asio::detail::io_context_impl>(context)) {}

  void increment() const noexcept { scheduler_->work_started(); }
  void decrement() const noexcept { scheduler_->work_finished(); }

 private:
  asio::detail::io_context_impl* scheduler_;
#else
  explicit work_counter(asio::io_context& context) noexcept : executor_(context.get_executor()) {}

  void increment() const noexcept { executor_.on_work_started(); }
  void decrement() const noexcept { executor_.on_work_finished(); }

 private:
  asio::io_context::executor_type executor_;
#endif
};

}  // namespace doze::detail
