// The wrappers of the calls that start, complete and free requests.
#pragma once

#include <boost/container/small_vector.hpp>

#include "pmpi/call_scope.hpp"

namespace doze::detail::wrappers {

inline std::span<MPI_Request> make_span(MPI_Request* requests, int count) {
  return {requests, requests != nullptr && count > 0 ? static_cast<std::size_t>(count) : 0};
}

/// Where a call of the wait or test family reports the requests that it has completed: all of them,
/// or those at `indices`; and if `flag` is given, only when that is set.
struct completion_outputs {
  const int* flag = nullptr;
  const int* indices = nullptr;
  const int* count = nullptr;  ///< Of the indices; one if null.
};

/// Saves the handles that a call is about to overwrite, and passes its completions to the registry.
class completion_recorder {
 public:
  /// `statuses` is the parameter that is passed to MPI, and `ignored` its value for no status.
  completion_recorder(std::span<MPI_Request> requests, const completion_outputs& outputs,
                      MPI_Status*& statuses, const MPI_Status* ignored)
      : requests_(requests), outputs_(outputs), handles_(requests.begin(), requests.end()) {
    if (statuses == ignored && get_driver()->needs_status()) {
      own_statuses_.resize(requests.size() + 1, boost::container::default_init);
      statuses = own_statuses_.data();
    }
    statuses_ = statuses != ignored ? statuses : nullptr;
  }

  [[nodiscard]] std::span<const MPI_Request> get_handles() const noexcept {
    return {handles_.data(), handles_.size()};
  }

  /// Returns whether the call completed anything.
  bool record(handle_registry& registry, int code) const noexcept {
    if (code != MPI_SUCCESS) {
      for (std::size_t i = 0; i < requests_.size(); ++i) {
        if (requests_[i] != handles_[i]) registry.free_request(handles_[i]);
      }
      return true;
    }
    if (outputs_.flag != nullptr && *outputs_.flag == 0) return false;
    int count = static_cast<int>(requests_.size());
    if (outputs_.indices != nullptr) count = outputs_.count != nullptr ? *outputs_.count : 1;
    for (int i = 0; i < count; ++i) {
      const auto index =
          static_cast<std::size_t>(outputs_.indices != nullptr ? outputs_.indices[i] : i);
      if (index >= handles_.size()) continue;  // MPI_UNDEFINED.
      registry.complete_request(handles_[index], statuses_ != nullptr ? statuses_ + i : nullptr,
                                true);
    }
    return outputs_.count == nullptr || *outputs_.count != 0;
  }

 private:
  std::span<MPI_Request> requests_;
  completion_outputs outputs_;
  boost::container::small_vector<MPI_Request, 128> handles_;
  boost::container::small_vector<MPI_Status, 16> own_statuses_;
  const MPI_Status* statuses_ = nullptr;
};

template <class Real>
int wait(const Real& real, std::span<MPI_Request> requests, MPI_Status*& statuses,
         const MPI_Status* ignored, const completion_outputs& outputs = {}) {
  const completion_recorder recorder{requests, outputs, statuses, ignored};
  return run_blocking(
      real, [&](blocking_call& call, handle_registry&) { call.requests = recorder.get_handles(); },
      [&](blocking_call&, handle_registry& registry, int code) {
        recorder.record(registry, code);
      });
}

template <class Real>
int test(const Real& real, std::span<MPI_Request> requests, MPI_Status*& statuses,
         const MPI_Status* ignored, const completion_outputs& outputs) {
  const completion_recorder recorder{requests, outputs, statuses, ignored};
  return run_nonblocking(real, true, [&](handle_registry& registry, int code) {
    return !recorder.record(registry, code);
  });
}

/// For a test that completes no request.
template <class Real>
int test_flag(const Real& real, const int* flag) {
  return run_nonblocking(
      real, true, [&](handle_registry&, int code) { return code == MPI_SUCCESS && *flag == 0; });
}

template <class Real>
int start_persistent(const Real& real, std::span<const MPI_Request> requests) {
  return run_and_update(real, [&](handle_registry& registry) {
    for (MPI_Request request : requests) registry.start_persistent(request);
  });
}

/// Another thread may get the handle as soon as MPI has freed it, so it is unregistered first.
template <class Real>
int free_request(const Real& real, const MPI_Request* request) {
  if (request != nullptr)
    with_registry([&](handle_registry& registry) { registry.free_request(*request); });
  return run_and_update(real, [](handle_registry&) {});
}

/// For a call that may complete the request that another thread waits for.
template <class Real>
int interrupt_waits(const Real& real) {
  return run_and_update(real, [](handle_registry&) { engine::get().protocol.cancel_sleep(); });
}

template <class Real>
int cancel(const Real& real, const MPI_Request* request) {
  if (request != nullptr)
    with_registry([&](handle_registry& registry) { registry.mark_cancelled(*request); });
  return interrupt_waits(real);
}

}  // namespace doze::detail::wrappers
