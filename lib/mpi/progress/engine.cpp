// The steps of an operation, from its initiation to its completion.
#include "mpi/progress/engine.hpp"

#include <utility>

#include "ipc/job_identity.hpp"
#include "os/log.hpp"

namespace doze::detail {
namespace {

using list_id = request_op::list_id;

/// Owns the buffer of a send whose handler has been invoked.
class detached_op final : public request_op {
 public:
  void complete() override { destroy(); }
  void destroy() noexcept override { delete this; }
};

/// The operation whose start() this thread is in.
struct running_step {
  const request_op* op;
  std::optional<shared_operation> reported;  // Set if MPI has blocked in it.
};
[[gnu::tls_model("initial-exec")]] constinit thread_local running_step* current_step = nullptr;

/// Describes the request of `op` to the protocol.
shared_operation describe_request(const request_op& op) noexcept {
  const auto describe_as = [&](operation_type type, std::size_t byte_count) {
    return make_shared_operation(type, *op.comm, op.peer, byte_count, op.dependency);
  };
  switch (op.kind) {
    case op_kind::send: return describe_as(operation_type::send, op.bytes);
    case op_kind::one_sided: return describe_as(operation_type::one_sided, op.bytes);
    case op_kind::receive: return describe_as(operation_type::receive, 0);
    case op_kind::probe: return describe_as(operation_type::probe, 0);
    case op_kind::collective: return describe_as(operation_type::collective, op.bytes);
    case op_kind::progress_guard: return {operation_type::passive_target};
    case op_kind::dependent: return {operation_type::local};
    case op_kind::other: break;
  }
  return {operation_type::unnotified};
}

/// The same for an operation that has no request, and is retried.
shared_operation describe_retry(const request_op& op) noexcept {
  if (op.next_step == step::queued || op.kind == op_kind::dependent) return {operation_type::local};
  return op.kind == op_kind::probe ? describe_request(op)
                                   : shared_operation{operation_type::unnotified};
}

bool is_outgoing(const request_op& op) noexcept {
  return op.kind == op_kind::send || op.kind == op_kind::one_sided;
}

/// Keeps an operation reachable whose handler can be neither invoked nor destroyed.
[[gnu::noinline]] void leak_operation(request_op& op) noexcept {
  static auto* const leaked = new (std::nothrow) operation_queue;
  if (leaked != nullptr) leaked->push_back(op);
}

}  // namespace

engine::engine(int rank, int size)
    : doorbell_(rank, size),
      protocol(*this, doorbell_.get_segment(), rank, get_local_rank_count()),
      job_size(size) {
  int level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&level);
  allows_any_thread_ = level >= MPI_THREAD_SERIALIZED;
  is_thread_multiple_ = level == MPI_THREAD_MULTIPLE;
  int* max_tag = nullptr;
  int is_present = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&max_tag), &is_present);
  max_tag_ = *max_tag;
  set_process_name("rank " + std::to_string(rank));
}

[[gnu::noinline]] int engine::check_main_thread() const noexcept {
  if (!is_running) return std::to_underlying(mpi::error::not_running);
  int is_main = 0;
  MPI_Is_thread_main(&is_main);
  if (is_main == 0) return std::to_underlying(mpi::error::wrong_thread);
  main_thread_ = __builtin_thread_pointer();
  return MPI_SUCCESS;
}

void engine::initiate(request_op& op, const buffer_view& buffer) {
  if (op.error == MPI_SUCCESS)
    op.error = get_error_class(invoke_mpi([&] { return op.start(buffer); }));
  if (op.error != MPI_SUCCESS) return op.source->complete_now(op);
  if (op.peer == MPI_PROC_NULL) {
    // MPICH 4.0 leaves the source and tag of such a receive unset.
    MPI_Wait(&op.request, MPI_STATUS_IGNORE);
    op.status = mpi::status::make_proc_null();
    return op.source->complete_now(op);
  }
  op.source->add_operation(op);
  track_request(op);
  // The handler may compute for long before the next poll. A fence would wait until MPI's writes
  // have reached the peer, so with no sleeper in sight, that poll does it for all new operations.
  if (protocol.sees_sleepers()) flush();
}

void engine::initiate(request_op& op) {
  op.error = check_thread_access();
  if (op.error != MPI_SUCCESS) return op.source->complete_now(op);
  op.source->add_operation(op);
  if (op.kind == op_kind::collective) {
    op.ticket = op.comm->next_ticket++;
    op.next_step = step::queued;
  }
  run_step(op);
  dispatch_step(op);
  if (protocol.sees_sleepers()) flush();
}

void engine::adopt(request_op& op) {
  op.name = "request";
  if (op.kind != op_kind::other) {
    op.name = op.kind == op_kind::send ? "send request" : "receive request";
    // The request is active whatever its description says, so an invalid peer is only ignored.
    if (op.peer < 0 || op.peer >= op.comm->peer_count) {
      op.peer = op.kind == op_kind::receive ? MPI_ANY_SOURCE : request_op::unknown;
    }
  }
  op.error = check_thread_access();
  if (op.error != MPI_SUCCESS) return op.source->complete_now(op);
  op.is_registered = registry.is_active(op.request);
  op.is_registered ? void(adopted_requests_[&op] = op.request)
                   : protocol.start(describe_request(op));
  op.source->add_operation(op);
  // Among other requests, MPI_Testsome would never report a null or inactive one.
  request_table::test_request(op) ? finish_request(op) : table.add(op, list_id::hot);
  flush();
}

/// Calls start(), unless the operation is cancelled or must wait for an earlier collective.
void engine::run_step(request_op& op) {
  const bool has_ticket = op.kind == op_kind::collective;
  if (op.next_step == step::queued && op.ticket != op.comm->current_ticket) return;
  if (op.next_step == step::retry && op.is_cancelled) {
    op.next_step = step::done;
    return;
  }
  op.next_step = step::wait;
  running_step running{&op, {}};
  running_step* const outer = std::exchange(current_step, &running);
  try {
    op.error = get_error_class(invoke_mpi([&] { return op.start({}); }));
  } catch (const std::bad_alloc&) {
    op.error = MPI_ERR_NO_MEM;
  }
  current_step = outer;
  if (running.reported) protocol.finish(*running.reported);
  if (op.error != MPI_SUCCESS) op.next_step = step::done;
  if (has_ticket && (op.next_step == step::wait || op.next_step == step::done))
    ++op.comm->current_ticket;
}

void engine::serve_blocking_call() noexcept {
  if (current_step == nullptr) return;
  const request_op& op = *current_step->op;
  if (op.kind != op_kind::one_sided && op.kind != op_kind::collective) return;
  engine& self = get();
  if (!current_step->reported) {
    current_step->reported = describe_request(op);
    current_step->reported->dependency = collective_dependency::none;
    self.protocol.start(*current_step->reported);
  }
  self.collect_events();
  self.protocol.flush(true);
  self.protocol.wake_dependencies(get_time(), wait_policy{});
}

/// Does what `op.next_step` asks for. The operation is not in the table.
void engine::dispatch_step(request_op& op) {
  switch (op.next_step) {
    case step::wait:
    case step::resume: return track_request(op);
    case step::retry:
    case step::queued: protocol.start(describe_retry(op)); return table.add(op, list_id::hot_retry);
    case step::done: return complete(op);
    case step::detach:
      if (mpi_source* source = op.source) {
        source->disown(op);
        source->wake();  // It may be asleep, with nothing left to wait for.
      }
  }
}

void engine::retry(request_op& op) {
  const shared_operation previous = describe_retry(op);
  const step previous_step = op.next_step;
  if (op.kind == op_kind::probe) table.count_poll();
  run_step(op);
  if (op.next_step == previous_step) return;
  collect_events();
  table.remove(op);
  protocol.finish(previous);
  ++completion_count_;
  dispatch_step(op);
}

void engine::track_request(request_op& op) {
  protocol.start(describe_request(op));
  if (!should_test_at_once(op) || !request_table::test_request(op))
    return table.add(op, list_id::hot);
  collect_events();
  finish_request(op);
}

// A small send or collective is often complete when its call returns. A receive is not, unless a
// probe came first, and testing it would delay the send that follows. A batch is cheaper to test in
// the table.
bool engine::should_test_at_once(const request_op& op) noexcept {
  const bool is_matched =
      op.kind == op_kind::receive && (op.is_pinned || std::exchange(was_last_probe_, false));
  if (!is_outgoing(op) && op.kind != op_kind::collective && !is_matched) return false;
  if (op.bytes >= tuning::max_immediate_bytes || op.source == nullptr) return false;
  const bool is_part = is_outgoing(op) && op.next_step == step::resume;
  const bool is_alone = table.size() <= 1 && !op.source->get_scheduler().has_ready_handlers();
  return (is_part || is_alone) && ++immediate_test_count_ % tuning::max_immediate_completions != 0;
}

void engine::process_completions() {
  collect_events();
  while (request_op* op = table.take_completed()) finish_request(*op);
}

/// The request has completed, and the operation's status and error are set.
void engine::finish_request(request_op& op) {
  const MPI_Status& status = op.status.native_handle();
  if (op.is_cancelled) {
    int is_cancelled = 0;
    MPI_Test_cancelled(&status, &is_cancelled);
    op.is_cancelled = is_cancelled != 0;
  }
  const bool has_succeeded = op.error == MPI_SUCCESS;
  if (op.is_registered) {
    const auto entry = adopted_requests_.find(&op);
    registry.complete_request(entry->second, &status, has_succeeded && !op.is_cancelled);
    adopted_requests_.erase(entry);
  } else {
    const shared_operation operation = describe_request(op);
    const bool has_message = !op.is_cancelled && (has_succeeded || op.error == MPI_ERR_TRUNCATE);
    protocol.finish(operation, has_succeeded,
                    has_message ? get_message_source(operation, has_succeeded ? &status : nullptr)
                                : shared_operation::any_member);
  }
  op.next_step == step::resume ? resume(op) : complete(op);
}

[[gnu::noinline, gnu::flatten]] void engine::resume(request_op& op) {
  ++completion_count_;
  run_step(op);
  dispatch_step(op);
}

void engine::complete(request_op& op) {
  ++completion_count_;
  was_last_probe_ = op.kind == op_kind::probe;
  op.source != nullptr ? op.source->complete_operation(op) : leak_operation(op);
}

void engine::cancel(request_op& op, cancellation type) {
  if (op.list == list_id::none || op.source == nullptr || op.is_pinned || op.is_cancelled) return;
  if (op.has_side_effects && type == cancellation::total) return;
  if (op.list == list_id::hot_retry || op.list == list_id::cold_retry) {
    op.is_cancelled = op.next_step == step::retry;
  } else if (op.kind == op_kind::receive || op.kind == op_kind::progress_guard) {
    if (const int error = check_thread_access()) throw system_error{mpi::error{error}};
    MPI_Request request = op.request;
    op.is_cancelled = MPI_Cancel(&request) == MPI_SUCCESS;
  } else {
    if (type != cancellation::terminal || !op.buffer_owner) return;
    detach_handler(op);
    op.error = std::to_underlying(mpi::error::abandoned);
    return op.source->complete_now(op);
  }
  table.promote(op);
  op.source->wake();
}

void engine::detach_handler(request_op& op) {
  DOZE_ASSERT(!op.is_registered);
  auto* const detached = new detached_op;
  detached->source = op.source;
  detached->comm = op.comm->shared_from_this();  // The original pointer also owns an executor.
  detached->buffer_owner = std::move(op.buffer_owner);
  detached->name = "abandoned send";
  detached->request = op.request;
  detached->peer = op.peer;
  detached->tag = op.tag;
  detached->kind = op.kind;
  detached->bytes = op.bytes;
  detached->start_time = op.start_time;
  table.replace(op, *detached);
}

counters engine::get_scheduler_totals() const noexcept {
  counters sum = ended_scheduler_totals;
  for (const mpi_source* source : sources) sum = sum + source->get_scheduler().get_statistics();
  return sum;
}

pending_operation describe_operation(const request_op& op, time_point now) noexcept {
  const auto convert = [](int value, int wildcard) {
    if (value >= 0) return value;
    return value == wildcard ? pending_operation::any : pending_operation::none;
  };
  return {op.name, convert(op.peer, MPI_ANY_SOURCE), convert(op.tag, MPI_ANY_TAG), op.bytes,
          now - op.start_time};
}

}  // namespace doze::detail
