// Ownership of rdma-core's objects and descriptors.
#pragma once

#include <fcntl.h>
#include <rdma/rdma_cma.h>

#include <experimental/scope>
#include <memory>

#include "os/system.hpp"
#include "rdma/errors.hpp"

namespace doze::detail::verbs {

template <auto Destroy>
struct native_deleter {
  void operator()(auto* object) const noexcept { Destroy(object); }
};

template <class T, auto Destroy>
using native_ptr = std::unique_ptr<T, native_deleter<Destroy>>;

using unique_cm_id = native_ptr<rdma_cm_id, rdma_destroy_id>;
using unique_cm_event_channel = native_ptr<rdma_event_channel, rdma_destroy_event_channel>;

inline unique_cm_event_channel create_cm_event_channel() {
  return unique_cm_event_channel{
      check_not_null(rdma_create_event_channel(), "rdma_create_event_channel")};
}

inline bool is_iwarp(const ibv_context* context) noexcept {
  return context->device->transport_type == IBV_TRANSPORT_IWARP;
}

struct restore_descriptor_flags {
  void operator()() const noexcept { fcntl(descriptor, F_SETFL, flags); }

  int descriptor;
  int flags;
};

using nonblocking_guard = std::experimental::scope_exit<restore_descriptor_flags>;

/// Sets O_NONBLOCK on `descriptor` until the result is destroyed. Throws system_error.
inline nonblocking_guard set_nonblocking(int descriptor) {
  const int flags = throw_on_error(fcntl(descriptor, F_GETFL), "doze: fcntl(F_GETFL)");
  throw_on_error(fcntl(descriptor, F_SETFL, flags | O_NONBLOCK), "doze: fcntl(F_SETFL)");
  return nonblocking_guard{restore_descriptor_flags{descriptor, flags}};
}

}  // namespace doze::detail::verbs
