// Error codes whose message names the operation, the parameter and its value.
#pragma once

#include <string_view>

#include <doze/error.hpp>

namespace doze::detail {

/// Returns a category that compares equal to `category`, and whose message() is `message` for every
/// value. `category` must have been constructed with a nonzero 64-bit id, which is `category_id`.
///
/// An error_code can be copied anywhere, so the result is never freed. Equal messages share one.
/// Once the process has 4096 of them, or if allocation fails, this returns `category` itself.
DOZE_API const boost::system::error_category& get_detailed_category(
    const boost::system::error_category& category, unsigned long long category_id,
    std::string_view message) noexcept;

}  // namespace doze::detail
