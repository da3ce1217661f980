#pragma once

#include <memory>

#include <doze/rdma/device.hpp>

#include "rdma/native_handles.hpp"

namespace doze::detail::verbs {

/// The state behind rdma::device.
struct device_state {
  explicit device_state(ibv_context* device_context);

  [[nodiscard]] const char* get_name() const noexcept { return context->device->name; }

  ibv_context* context;  // Owned by rdma_cm, which keeps it open until the process exits.
  native_ptr<ibv_pd, ibv_dealloc_pd> protection_domain;
  ibv_device_attr attributes{};
  native_ptr<ibv_cq, ibv_destroy_cq> padding_queue;  // Soft-iWARP only: see the constructor.
};

/// Returns the process-wide state for a context that rdma_cm opened.
std::shared_ptr<device_state> get_device_state(ibv_context* context);

}  // namespace doze::detail::verbs
