#pragma once

#include <memory>

namespace doze::detail {

/// Returns a shared_ptr with no control block. The caller keeps `object` alive by other means.
///
/// This avoids the two atomic operations of reference counting, each of which stalls until MPI's
/// preceding stores to shared memory are visible to the peer.
template <class T>
std::shared_ptr<T> make_unowned_ptr(T& object) noexcept {
  return {std::shared_ptr<void>{}, &object};
}

}  // namespace doze::detail
