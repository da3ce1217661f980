#pragma once

#include <array>
#include <utility>

#include <doze/statistics.hpp>

namespace doze::detail {

/// The members of wake_counters, with their names.
inline constexpr std::array wake_causes{std::pair{"doorbell", &wake_counters::doorbell},
                                        std::pair{"transport", &wake_counters::transport},
                                        std::pair{"rdma", &wake_counters::rdma},
                                        std::pair{"wake_source", &wake_counters::wake_source},
                                        std::pair{"timer", &wake_counters::timer},
                                        std::pair{"local", &wake_counters::local}};

inline void add_wake_counters(wake_counters& sum, const wake_counters& addend) noexcept {
  for (const auto& [name, member] : wake_causes) sum.*member += addend.*member;
}

}  // namespace doze::detail
