// Implements async_api with doze. All operations use one handler type, to limit the compile time.
#include <algorithm>
#include <map>
#include <optional>

#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/io_context.hpp>
#include <doze/mpi.hpp>

#include "async_api.hpp"
#include "watchdog.hpp"
#include "yield_timer.hpp"

namespace generated {
namespace {

namespace asio = boost::asio;
namespace mpi = doze::mpi;
using boost::system::error_code;
using word_window = mpi::window<unsigned>;

struct completion_handler {
  using cancellation_slot_type = asio::cancellation_slot;
  [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept { return slot; }

  void operator()(error_code error) const {
    op->is_complete = true;
    op->is_cancelled = error == asio::error::operation_aborted;
    if (error && !op->is_cancelled) abort_job((op->name + (": " + error.message())).c_str());
  }
  void operator()(error_code error, mpi::status status) const {
    op->status = status.native_handle();
    (*this)(error);
  }
  template <class Result>
  void operator()(error_code error, Result value) const {
    *static_cast<Result*>(result) = std::move(value);
    (*this)(error);
  }

  operation* op;
  void* result = nullptr;  ///< Points to an object of the type that the operation completes with.
  asio::cancellation_slot slot{};
};

auto get_view(const buffer& source) {
  return mpi::buffer(static_cast<void*>(source.data), source.count, source.type);
}

void initiate_collective(const mpi::communicator& comm, const collective_call& call,
                         completion_handler handler) {
  const auto send = get_view(call.send);
  const auto receive = get_view(call.receive);
  const mpi::layout send_blocks{call.send.counts, call.send.displacements};
  const mpi::layout receive_blocks{call.receive.counts, call.receive.displacements};
  const mpi::typed_layout send_types{call.send.counts, call.send.byte_displacements,
                                     call.send.types};
  const mpi::typed_layout receive_types{call.receive.counts, call.receive.byte_displacements,
                                        call.receive.types};
  switch (call.kind) {
    using enum collective_kind;
    case barrier: return comm.async_barrier(handler);
    case bcast: return comm.async_broadcast(receive, call.root, handler);
    case gather: return comm.async_gather(send, receive, call.root, handler);
    case gatherv: return comm.async_gatherv(send, receive, receive_blocks, call.root, handler);
    case scatter: return comm.async_scatter(send, receive, call.root, handler);
    case scatterv: return comm.async_scatterv(send, send_blocks, receive, call.root, handler);
    case allgather: return comm.async_allgather(send, receive, handler);
    case allgatherv: return comm.async_allgatherv(send, receive, receive_blocks, handler);
    case alltoall: return comm.async_alltoall(send, receive, handler);
    case alltoallv:
      return comm.async_alltoallv(send, send_blocks, receive, receive_blocks, handler);
    case alltoallw: return comm.async_alltoallw(send, send_types, receive, receive_types, handler);
    case reduce: return comm.async_reduce(send, receive, call.op, call.root, handler);
    case allreduce:
      if (call.is_in_place) return comm.async_allreduce(mpi::in_place, receive, call.op, handler);
      return comm.async_allreduce(send, receive, call.op, handler);
    case reduce_scatter_block:
      return comm.async_reduce_scatter_block(send, receive, call.op, handler);
    case reduce_scatter:
      return comm.async_reduce_scatter(send, receive, send_blocks, call.op, handler);
    case scan: return comm.async_scan(send, receive, call.op, handler);
    case exscan: return comm.async_exscan(send, receive, call.op, handler);
    case neighbor_allgather: return comm.async_neighbor_allgather(send, receive, handler);
    case neighbor_allgatherv:
      return comm.async_neighbor_allgatherv(send, receive, receive_blocks, handler);
    case neighbor_alltoall: return comm.async_neighbor_alltoall(send, receive, handler);
    case neighbor_alltoallv:
      return comm.async_neighbor_alltoallv(send, send_blocks, receive, receive_blocks, handler);
    case neighbor_alltoallw:
      return comm.async_neighbor_alltoallw(send, send_types, receive, receive_types, handler);
  }
}

class doze_api final : public async_api {
 public:
  void start_send(const message& outgoing, bool is_synchronous, operation& op) override {
    const mpi::communicator& comm = get_communicator(outgoing.comm);
    const auto payload = get_view(outgoing.payload);
    const mpi::tag tag{outgoing.tag};
    if (is_synchronous) {
      comm.async_send_synchronous(payload, outgoing.peer, tag, make_handler(op));
    } else {
      comm.async_send(payload, outgoing.peer, tag, make_handler(op));
    }
  }

  void start_receive(const message& incoming, operation& op) override {
    get_communicator(incoming.comm)
        .async_receive(get_view(incoming.payload), incoming.peer, mpi::tag{incoming.tag},
                       make_handler(op));
  }

  void start_persistent(const message& transfer, operation& op) override {
    const mpi::communicator& comm = get_communicator(transfer.comm);
    const auto payload = get_view(transfer.payload);
    const mpi::tag tag{transfer.tag};
    const auto request = op.kind == operation_kind::send
                             ? mpi::persistent_request::send(comm, payload, transfer.peer, tag)
                             : mpi::persistent_request::receive(comm, payload, transfer.peer, tag);
    request.async_start(make_handler(op));
  }

  void start_send_receive(const message& outgoing, const message& incoming,
                          operation& op) override {
    get_communicator(outgoing.comm)
        .async_send_receive(get_view(outgoing.payload), outgoing.peer, mpi::tag{outgoing.tag},
                            get_view(incoming.payload), incoming.peer, mpi::tag{incoming.tag},
                            make_handler(op));
  }

  void start_collective(const collective_call& call, operation& op) override {
    initiate_collective(get_communicator(call.comm), call, make_handler(op));
  }

  void start_access(const window_access& access, operation& op) override {
    const word_window& window = windows_.at(access.window);
    const auto offset = static_cast<std::size_t>(access.offset);
    const std::span origin{access.origin.data, access.origin.word_count};
    const std::span result{access.result.data, access.result.word_count};
    const completion_handler handler = make_handler(op, result.data());
    switch (access.kind) {
      case access_kind::put: return window.async_put(origin, access.target, offset, handler);
      case access_kind::get: return window.async_get(result, access.target, offset, handler);
      case access_kind::accumulate:
        return window.async_accumulate(origin, access.target, offset, access.op, handler);
      case access_kind::fetch_and_op:
        return window.async_fetch_and_op(origin[0], access.target, offset, access.op, handler);
      default: abort_job("start_access: doze has no operation for access.kind");
    }
  }

  void start_wait(operation& op) override {
    mpi::async_wait(io_.get_executor(), make_request(op), make_handler(op));
  }

  void cancel_receive(operation& op) override {
    signals_.at(&op).emit(asio::cancellation_type::terminal);
  }

  void wait_for(const operation& op) override {
    set_current_call(op.name, op.step_index);
    const scoped_yield_pause pause;
    while (!op.is_complete) {
      if (io_.stopped()) io_.restart();
      if (io_.run_one() == 0) abort_job("run_one() returned 0 with an operation pending");
    }
  }

  MPI_Status probe_message(const message& incoming) override {
    operation op = make_operation("async_probe");
    get_communicator(incoming.comm)
        .async_probe(incoming.peer, mpi::tag{incoming.tag}, make_handler(op));
    wait_for(op);
    return op.status;
  }

  MPI_Status receive_matched(const message& incoming) override {
    const mpi::communicator& comm = get_communicator(incoming.comm);
    mpi::matched_message matched;
    operation probe = make_operation("async_matched_probe");
    comm.async_matched_probe(incoming.peer, mpi::tag{incoming.tag}, make_handler(probe, &matched));
    wait_for(probe);
    operation receive = make_operation("async_receive of a matched message");
    comm.async_receive(get_view(incoming.payload), std::move(matched), make_handler(receive));
    wait_for(receive);
    return receive.status;
  }

  MPI_Status receive_unsized(const message& incoming) override {
    mpi::message<unsigned> received;
    operation op = make_operation("async_receive_message");
    get_communicator(incoming.comm)
        .async_receive_message<unsigned>(incoming.peer, mpi::tag{incoming.tag},
                                         incoming.payload.word_count * sizeof(unsigned),
                                         make_handler(op, &received));
    wait_for(op);
    std::ranges::copy(received.data, incoming.payload.data);
    op.status.MPI_SOURCE = received.source;
    op.status.MPI_TAG = received.tag.value();
    MPI_Status_set_elements(&op.status, MPI_UNSIGNED, static_cast<int>(received.data.size()));
    return op.status;
  }

  MPI_Comm duplicate_communicator(MPI_Comm parent) override {
    std::optional<mpi::communicator> created;
    operation op = make_operation("async_duplicate");
    get_communicator(parent).async_duplicate(make_handler(op, &created));
    wait_for(op);
    return store_communicator(created);
  }

  MPI_Comm split_communicator(MPI_Comm parent, int color, int key) override {
    std::optional<mpi::communicator> created;
    operation op = make_operation("async_split");
    get_communicator(parent).async_split(color, key, make_handler(op, &created));
    wait_for(op);
    return store_communicator(created);
  }

  void free_communicator(MPI_Comm comm) override {
    communicators_.erase(comm);
    if (std::erase(owned_handles_, comm) == 0) MPI_Comm_free(&comm);
  }

  MPI_Win allocate_window(MPI_Comm comm, std::size_t word_count,
                          std::span<unsigned>& memory) override {
    word_window window;
    operation op = make_operation("window::async_allocate");
    word_window::async_allocate(get_communicator(comm), word_count, make_handler(op, &window));
    wait_for(op);
    memory = window.local();
    return windows_.emplace(window.native_handle(), window).first->first;
  }

  void flush_window(MPI_Win window, int target) override {
    operation op = make_operation("window::async_flush");
    windows_.at(window).async_flush(target, make_handler(op));
    wait_for(op);
  }

  void free_window(MPI_Win window) override {
    operation op = make_operation("window::async_free");
    windows_.at(window).async_free(make_handler(op));
    wait_for(op);
    windows_.erase(window);
  }

  void set_progress_guard(bool is_enabled) override {
    if (!is_enabled) guard_.reset();
    if (is_enabled && !guard_) guard_.emplace(io_.get_executor());
  }

  std::uint64_t get_unannounced_count() override {
    return doze::get_counters(io_.get_executor()).unannounced;
  }

 private:
  static operation make_operation(const char* name) {
    operation op;
    op.name = name;
    op.step_index = current_step;
    return op;
  }

  static mpi::request make_request(const operation& op) {
    switch (op.kind) {
      case operation_kind::send: return mpi::request::send(op.request, op.comm, op.peer);
      case operation_kind::receive: return mpi::request::receive(op.request, op.comm, op.peer);
      default: return mpi::request{op.request};
    }
  }

  completion_handler make_handler(operation& op, void* result = nullptr) {
    op.is_async = true;
    if (op.kind != operation_kind::receive) return {&op, result};
    return {&op, result, signals_[&op].slot()};
  }

  const mpi::communicator& get_communicator(MPI_Comm comm) {
    return communicators_.try_emplace(comm, io_.get_executor(), comm).first->second;
  }

  MPI_Comm store_communicator(const std::optional<mpi::communicator>& created) {
    if (!created) return MPI_COMM_NULL;
    communicators_.emplace(created->native_handle(), *created);
    return owned_handles_.emplace_back(created->native_handle());
  }

  std::map<const operation*, asio::cancellation_signal> signals_;
  asio::io_context io_;
  std::map<MPI_Comm, mpi::communicator> communicators_;
  std::vector<MPI_Comm> owned_handles_;  ///< doze frees these with their last mpi::communicator.
  std::map<MPI_Win, word_window> windows_;
  std::optional<mpi::progress_guard> guard_;
};

}  // namespace

std::unique_ptr<async_api> make_async_api() { return std::make_unique<doze_api>(); }

std::shared_ptr<void> make_async_environment() { return std::make_shared<mpi::environment>(); }

}  // namespace generated
