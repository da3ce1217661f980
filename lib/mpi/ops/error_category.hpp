#pragma once

namespace doze::detail {

/// The id of mpi::error_category(). Boost.System compares categories by id, so a category with a
/// detailed message equals it by having the same one. The value is random.
inline constexpr unsigned long long mpi_category_id = 0x9C41'7E5B'D2A6'3F18;

}  // namespace doze::detail
