// The namespace alias for Asio, and the Asio types that all headers share.
#pragma once

// Some Asio releases use std::exchange without including it.
#include <utility>

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/async_result.hpp>

#include <doze/detail/config.hpp>

namespace doze {

namespace asio = boost::asio;

/// The token that an operation uses when the caller passes none.
using default_token = asio::default_completion_token_t<asio::any_io_executor>;

namespace detail {

/// The type of `Executor` with the property outstanding_work.tracked.
template <class Executor>
using tracked_executor_t = std::decay_t<decltype(asio::prefer(
    std::declval<const Executor&>(), asio::execution::outstanding_work_t::tracked))>;

}  // namespace detail
}  // namespace doze
