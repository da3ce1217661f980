// The event descriptors of MPI's UCX workers.
#include <ucp/api/ucp.h>

#include <mutex>

#include "transport/arming_session.hpp"
#include "transport/interposition.hpp"

#define FIND_UCP(name) doze::detail::find_next_function<decltype(name)>(#name, "libucp.so.0")

namespace doze::detail {
namespace {

constinit std::mutex contexts_mutex;

/// Those that have UCP_FEATURE_WAKEUP.
std::vector<ucp_context_h>& get_wakeup_contexts() {
  static auto* const contexts = new std::vector<ucp_context_h>;
  return *contexts;
}

bool should_modify(const void* caller) noexcept {
  return get_transport_disabled_reason() == nullptr && is_in_mpi(caller);
}

arm_result arm_worker(const native_queue& worker) noexcept {
  static auto* const arm = FIND_UCP(ucp_worker_arm);
  const ucs_status_t status = arm(static_cast<ucp_worker_h>(worker.handle));
  if (status == UCS_OK) return arm_result::armed;
  return status == UCS_ERR_BUSY ? arm_result::busy : arm_result::unavailable;
}

}  // namespace
}  // namespace doze::detail

DOZE_API ucs_status_t ucp_init_version(unsigned api_major_version, unsigned api_minor_version,
                                       const ucp_params_t* params, const ucp_config_t* config,
                                       ucp_context_h* context_p) {
  using namespace doze::detail;
  const auto initialize = [&, next = FIND_UCP(ucp_init_version)] {
    return next(api_major_version, api_minor_version, params, config, context_p);
  };
  if (!should_modify(__builtin_return_address(0))) return initialize();
  // Modified in place, because a newer UCX has a longer struct than this build could copy.
  std::uint64_t& features = const_cast<ucp_params_t*>(params)->features;
  const std::uint64_t requested_features = features;
  features |= UCP_FEATURE_WAKEUP;
  const ucs_status_t status = initialize();
  features = requested_features;
  if (status != UCS_OK) return initialize();
  const std::scoped_lock lock{contexts_mutex};
  get_wakeup_contexts().push_back(*context_p);
  return status;
}

DOZE_API ucs_status_t ucp_worker_create(ucp_context_h context, const ucp_worker_params_t* params,
                                        ucp_worker_h* worker_p) {
  using namespace doze::detail;
  const ucs_status_t status = FIND_UCP(ucp_worker_create)(context, params, worker_p);
  if (status != UCS_OK || !should_modify(__builtin_return_address(0))) return status;
  const std::scoped_lock lock{contexts_mutex};
  int descriptor = -1;
  if (std::ranges::contains(get_wakeup_contexts(), context)) {
    FIND_UCP(ucp_worker_get_efd)(*worker_p, &descriptor);
  }
  register_queue({.mechanism = "ucx",
                  .handle = *worker_p,
                  .parent = context,
                  .descriptor = descriptor,
                  .failure = "UCX refused UCP_FEATURE_WAKEUP",
                  .arm = arm_worker,
                  .can_clear_self_signal = false});
  return status;
}

DOZE_API void ucp_worker_destroy(ucp_worker_h worker) {
  doze::detail::unregister_queue(worker);
  FIND_UCP(ucp_worker_destroy)(worker);
}
