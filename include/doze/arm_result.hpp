#pragma once

namespace doze {

/// The result of arming a descriptor before a sleep.
enum class arm_result : unsigned char {
  armed,        ///< It becomes readable on the next event.
  busy,         ///< Events are queued: poll again before sleeping.
  unavailable,  ///< It cannot signal events now: use timer polling.
};

/// How much of a context's pending work a wake_source signals.
enum class coverage : unsigned char {
  some,  ///< Timer polling continues for work that no other descriptor signals.
  all,   ///< While it is armed, only the fallback timeout applies.
};

}  // namespace doze
