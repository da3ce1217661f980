#pragma once

#include <boost/system/error_code.hpp>
#include <boost/system/system_error.hpp>
#include <cerrno>

#include <doze/detail/config.hpp>

namespace doze {

using boost::system::error_code;
using boost::system::system_error;

namespace detail {

/// Returns asio::error::operation_aborted, for code that does not include Asio.
inline error_code make_aborted_error() noexcept {
  return {ECANCELED, boost::system::system_category()};
}

}  // namespace detail
}  // namespace doze
