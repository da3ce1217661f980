// Converts rdma-core's error conventions to error codes and exceptions with detailed messages.
#pragma once

#include <format>
#include <new>
#include <string>
#include <string_view>
#include <utility>

#include <doze/rdma/error.hpp>

namespace doze::detail::verbs {

using rdma::errc;

/// Maps an errno value to rdma::errc where one corresponds, and else to the system category.
[[gnu::cold, gnu::noinline]] error_code convert_errno(int value) noexcept;

/// Whether `error` holds an `ibv_wc_status`.
inline bool is_completion_error(error_code error) noexcept {
  return error.category() == rdma::completion_category();
}

/// Returns a code that equals `value`, and whose message() is the formatted text.
[[gnu::cold, gnu::noinline]] error_code format_error(errc value, std::string_view format,
                                                     std::format_args arguments) noexcept;

/// The arguments are copied, so that a caller's hot path can keep them in registers.
template <class... Args>
[[gnu::cold, gnu::noinline]] error_code make_error(errc value, std::format_string<Args&...> format,
                                                   Args... arguments) noexcept {
  return format_error(value, format.get(), std::make_format_args(arguments...));
}

/// Returns a code that equals `error`, and whose message() starts with `context`. A code of a
/// category other than doze's is returned unchanged.
[[gnu::cold, gnu::noinline]] error_code add_context(error_code error,
                                                    std::string_view context) noexcept;

/// Throws system_error, whose what() starts with `context`.
[[noreturn]] void throw_error(error_code error, std::string_view context);

/// Throws for the errno of a call that locks memory, and reports RLIMIT_MEMLOCK if it is the cause.
[[noreturn]] void throw_memory_lock_error(int error_number, std::string_view context);

/// For calls that return -1 and set errno, as rdma_cm's do.
inline void check_cm_result(int result, const char* function_name) {
  if (result != 0) throw_error(convert_errno(errno), function_name);
}

/// For calls that return an errno value, as most of libibverbs' do.
inline void check_verbs_result(int result, const char* function_name) {
  if (result != 0) throw_error(convert_errno(result), function_name);
}

/// For calls that return null and set errno.
template <class T>
T* check_not_null(T* result, const char* function_name) {
  if (result == nullptr) throw_error(convert_errno(errno), function_name);
  return result;
}

/// Invokes `function`, and returns a system_error or bad_alloc that it throws as an error code.
template <class Function>
error_code catch_error(Function&& function) {
  try {
    std::forward<Function>(function)();
    return {};
  } catch (const system_error& exception) {
    return exception.code();
  } catch (const std::bad_alloc&) {
    return convert_errno(ENOMEM);
  }
}

}  // namespace doze::detail::verbs
