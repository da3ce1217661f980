// Creates error codes whose message names the function, the parameter and its value.
#pragma once

#include <format>
#include <string>
#include <string_view>

#include <doze/mpi/detail/named_op.hpp>

namespace doze::detail {

/// The implementation of format_error().
[[gnu::cold, gnu::noinline]] error_code vformat_error(mpi::error code, const char* function_name,
                                                      std::string_view format,
                                                      std::format_args arguments) noexcept;

/// Returns an error code that equals `code`, with the message "function_name: formatted text".
/// `arguments` are passed by value, so that the caller's hot path can keep them in registers.
template <class... Args>
[[gnu::cold, gnu::noinline]] error_code format_error(mpi::error code, const char* function_name,
                                                     std::format_string<Args&...> format,
                                                     Args... arguments) noexcept {
  return vformat_error(code, function_name, format.get(), std::make_format_args(arguments...));
}

/// Returns an error code that equals `code`, with `function_name` before its generic message.
[[gnu::cold, gnu::noinline]] error_code prefix_error(mpi::error code,
                                                     const char* function_name) noexcept;

/// Stores the message of `error` in `op`, and returns the value for start() to return.
inline int set_error(request_op& op, const error_code& error) noexcept {
  op.error_category = &error.category();
  return error.value();
}

/// Combines format_error() and set_error().
template <class... Args>
[[gnu::cold, gnu::noinline]] int fail_op(named_op& op, mpi::error code,
                                         std::format_string<Args&...> format,
                                         Args... arguments) noexcept {
  return set_error(op, vformat_error(code, op.get_function_name(), format.get(),
                                     std::make_format_args(arguments...)));
}

/// Returns a name such as "MPI_INT". Requires the engine's lock.
[[gnu::cold, gnu::noinline]] std::string get_datatype_name(MPI_Datatype datatype);

}  // namespace doze::detail
