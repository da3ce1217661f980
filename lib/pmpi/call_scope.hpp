// What every wrapper does around MPI's own call.
#pragma once

#include <experimental/scope>

#include "pmpi/blocking_call_driver.hpp"
#include "pmpi/mpi_lock_hook.hpp"

namespace doze::detail::wrappers {

/// MPI's own call, with its arguments bound. A wrapper calls it exactly once.
template <class Function>
struct real_call : Function {
  const char* name;
};

/// Set while MPI runs an opaque_call. Wrappers then only forward.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local bool is_in_opaque_call = false;

/// A call that MPI may implement with other wrapped calls, which would count its messages twice.
template <class Real>
struct opaque_call {
  int operator()() const {
    is_in_opaque_call = true;
    const std::experimental::scope_exit restore{[]() noexcept { is_in_opaque_call = false; }};
    return real();
  }

  const Real& real;
  const char* name = real.name;
};

inline blocking_call_driver* get_driver() noexcept {
  return active_driver.load(std::memory_order_relaxed);
}

/// The arguments of a call that say which ranks it concerns.
struct call_arguments {
  operation_type type;
  MPI_Comm comm;
  int peer = MPI_PROC_NULL;
  int tag = MPI_UNDEFINED;
  MPI_Count count = 0;
  MPI_Datatype datatype = MPI_DATATYPE_NULL;
  collective_dependency dependency = collective_dependency::none;
};

/// Needs the engine's lock.
inline shared_operation resolve(const call_arguments& arguments) {
  handle_registry& registry = engine::get().registry;
  const comm_info* const comm = registry.get_info(arguments.comm).get();
  if (comm == nullptr) return {};  // MPI is about to reject the call.
  // Only the outermost call is sure to pass through a wrapper on every member.
  const auto dependency =
      current_call == nullptr ? arguments.dependency : collective_dependency::none;
  const bool needs_size =
      arguments.type == operation_type::send || dependency != collective_dependency::none;
  return make_shared_operation(
      arguments.type, *comm, arguments.peer,
      needs_size ? registry.get_byte_count(arguments.count, arguments.datatype) : 0, dependency);
}

/// Runs `update(handle_registry&)` under the engine's lock. If memory runs out, the protocol does
/// not learn of the call, and the fallback timeout covers it.
template <class Update>
void with_registry(Update update) noexcept {
  const engine::access lock;
  try {
    update(engine::get().registry);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Makes `call` this thread's current call while MPI runs it. An error handler may throw through
/// it.
template <class Real>
int run_as_current(blocking_call& call, const Real& real) {
  call.outer = std::exchange(current_call, &call);
  const std::experimental::scope_exit restore{[&]() noexcept {
    current_call = call.outer;
    mpi_locks.on_release = nullptr;
  }};
  thread_progress.polls_until_hook =
      call.current_stage == blocking_call::stage::nonblocking ? tuning::eager_polls : 1;
  return real();
}

/// Runs a call that may wait, and whose stage is set. `complete(registry, code)` records its
/// results, and must not throw.
template <class Real, class Complete>
int run_described(blocking_call& call, const Real& real, Complete complete) {
  int code = MPI_ERR_OTHER;
  {
    const std::experimental::scope_exit end_call{[&]() noexcept {
      if (call.current_stage == blocking_call::stage::deferred) return;
      const engine::access lock;
      call.has_succeeded = code == MPI_SUCCESS;
      engine::get().collect_events();
      complete(engine::get().registry, code);
      get_driver()->end_call(call);
    }};
    code = run_as_current(call, real);
  }
  return code;
}

/// The same for a call whose operations `describe(call, registry)` sets. `complete` also gets
/// `call`.
template <class Real, class Describe, class Complete>
int run_blocking(const Real& real, Describe describe, Complete complete) {
  blocking_call call{real.name, blocking_call::stage::started};
  {
    const engine::access lock;
    try {
      describe(call, engine::get().registry);
    } catch (const std::bad_alloc&) {
      call.operations[0] = {operation_type::unnotified};
      call.operation_count = 1;
    }
    get_driver()->begin_call(call);
  }
  return run_described(
      call, real, [&](handle_registry& registry, int code) { complete(call, registry, code); });
}

template <class Real, class Describe>
int run_blocking(const Real& real, Describe describe) {
  return run_blocking(real, describe, [](const blocking_call&, const handle_registry&, int) {});
}

/// Runs a call that does not wait. `complete(registry, code)` records its results, and returns
/// whether the call was a test that found nothing.
template <class Real, class Complete>
int run_nonblocking(const Real& real, bool is_test, Complete complete) {
  blocking_call_driver& driver = *get_driver();
  blocking_call call{real.name, blocking_call::stage::nonblocking};
  const int code = run_as_current(call, real);
  const bool has_polled = is_test || thread_progress.polls_until_hook != tuning::eager_polls;
  bool should_yield = false;
  with_registry([&](handle_registry& registry) {
    engine::get().collect_events();
    const bool has_failed = complete(registry, code);
    driver.end_nonblocking_call(has_polled);
    should_yield = has_failed && call.outer == nullptr && driver.on_failed_test();
  });
  if (should_yield) driver.yield_in_test();
  return code;
}

/// Runs a call that does not wait, and if it succeeds, `update(registry)`.
template <class Real, class Update>
int run_and_update(const Real& real, Update update) {
  return run_nonblocking(real, false, [&](handle_registry& registry, int code) {
    if (code == MPI_SUCCESS) update(registry);
    return false;
  });
}

}  // namespace doze::detail::wrappers
