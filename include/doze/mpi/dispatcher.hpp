// The side of a service that distributes jobs. See service.hpp.
#pragma once

#include <doze/detail/asio.hpp>

#include <algorithm>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include <doze/mpi/communicator.hpp>
#include <doze/mpi/detail/job_op.hpp>
#include <doze/mpi/detail/service_protocol.hpp>

namespace doze::mpi {

/// Sends each job to the worker that has the fewest outstanding jobs.
///
/// Lifetimes: the dispatcher must outlive run(), and must be destroyed before its io_context.
/// Thread safety: use it from one thread or strand.
class dispatcher {
 public:
  using executor_type = asio::any_io_executor;

  /// Throws std::invalid_argument if `comm` has no other rank, or a limit is out of range.
  explicit dispatcher(const communicator& comm, service_limits limits = {})
      : comm_(comm), limits_(limits) {
    detail::validate_dispatcher(comm.size(), limits);
    for (int rank = 0; rank < comm.size(); ++rank) {
      if (rank != comm.rank()) workers_.emplace_back(rank, limits.jobs_per_worker);
    }
  }

  [[nodiscard]] const executor_type& get_executor() const noexcept { return comm_.get_executor(); }

  /// Returns the number of jobs that have no reply yet, including those of cancelled calls.
  [[nodiscard]] std::size_t outstanding() const noexcept { return outstanding_count_; }

  /// Sends `job` to a worker, and completes with the reply.
  ///
  /// Signature: `void(error_code, std::string)`.
  /// Cancellation: terminal or partial cancellation completes at once with operation_aborted. The
  /// job continues and keeps its slot, and its reply is discarded. Total cancellation is ignored.
  /// Errors: overloaded, stopping, message_too_large and job_failed.
  template <class Token = default_token>
  auto async_call(std::string job, Token&& token = {}) {
    return asio::async_initiate<Token, void(error_code, std::string)>(initiate_job{this}, token,
                                                                      std::move(job));
  }

  /// Rejects further jobs. The workers finish their outstanding jobs, and return from serve().
  void stop() {
    if (std::exchange(is_stopping_, true)) return;
    for (const worker_state& worker : workers_) {
      comm_.async_send(std::string{}, worker.rank, detail::stop_tag, detail::ignore_result{});
    }
    if (on_stop_) on_stop_();
  }

  /// Receives replies until every worker has stopped. Calls `on_stop` when the service begins to
  /// stop, whether through stop() or through a worker's request_stop().
  asio::awaitable<void> run(std::function<void()> on_stop = {}) {
    on_stop_ = std::move(on_stop);
    // The job_status takes one more byte, unless the addition overflows.
    const std::size_t max_reply_bytes = std::max(limits_.most_bytes, limits_.most_bytes + 1);
    std::size_t stopped_count = 0;
    while (stopped_count < workers_.size() || outstanding_count_ > 0) {
      error_code error;
      const message<char> reply = co_await comm_.async_receive_message<char>(
          any_source, any_tag, max_reply_bytes, asio::redirect_error(asio::use_awaitable, error));
      if (error && error != error::message_too_large) throw system_error{error};
      if (reply.tag != detail::stop_tag) {
        deliver_reply(reply, error == error::message_too_large);
      } else if (reply.data.empty()) {
        ++stopped_count;
      } else {
        stop();
      }
    }
  }

 private:
  using job_pointer = detail::job_op::pointer;

  struct worker_state {
    worker_state(int worker_rank, std::size_t slot_count)
        : rank(worker_rank), slots(slot_count), free_slots(slot_count) {
      std::iota(free_slots.begin(), free_slots.end(), std::size_t{0});
    }

    int rank;
    std::vector<job_pointer> slots;       // Null if the slot is free, or its call was cancelled.
    std::vector<std::size_t> free_slots;  // Indices into `slots`.
  };

  struct initiate_job {
    using executor_type = asio::any_io_executor;
    [[nodiscard]] const executor_type& get_executor() const noexcept {
      return self->get_executor();
    }

    template <class Handler>
    void operator()(Handler&& handler, std::string job) const {
      const detail::io_executor& io = get_communicator_state(self->comm_)->io;
      job_pointer op{
          &detail::make_operation<detail::job_op>(io, std::forward<Handler>(handler), io.executor)};
      self->submit_job(std::move(op), std::move(job));
    }

    dispatcher* self;
  };

  [[nodiscard]] error_code validate_job(const std::string& job,
                                        const worker_state& worker) const noexcept {
    if (is_stopping_) return detail::make_stopping_error();
    if (job.size() > limits_.most_bytes) return detail::make_job_size_error(job.size(), limits_);
    if (worker.free_slots.empty()) return detail::make_overloaded_error(limits_);
    return {};
  }

  void submit_job(job_pointer op, std::string job) {
    worker_state& worker = *std::ranges::max_element(
        workers_, {}, [](const worker_state& candidate) { return candidate.free_slots.size(); });
    if (const error_code error = validate_job(job, worker)) {
      detail::job_op::post_completion(std::move(op), error);
      return;
    }
    const std::size_t slot = worker.free_slots.back();
    comm_.async_send(std::move(job), worker.rank, tag{static_cast<int>(slot) + 1},
                     detail::ignore_result{});
    worker.free_slots.pop_back();
    ++outstanding_count_;
    detail::job_op::store_in_slot(std::move(op), worker.slots[slot]);
  }

  void deliver_reply(const message<char>& reply, bool is_too_large) {
    worker_state& worker = *std::ranges::find(workers_, reply.source, &worker_state::rank);
    const auto slot = static_cast<std::size_t>(reply.tag.value() - 1);
    job_pointer op = std::move(worker.slots.at(slot));
    worker.free_slots.push_back(slot);
    --outstanding_count_;
    if (!op) return;
    if (is_too_large) {
      detail::job_op::post_completion(std::move(op),
                                      detail::make_reply_size_error(worker.rank, limits_));
    } else {
      detail::job_op::post_completion(
          std::move(op), detail::make_job_error(worker.rank, detail::job_status{reply.data.back()}),
          {reply.data.begin(), reply.data.end() - 1});
    }
  }

  communicator comm_;
  service_limits limits_;
  std::vector<worker_state> workers_;
  std::function<void()> on_stop_;
  std::size_t outstanding_count_ = 0;
  bool is_stopping_ = false;
};

}  // namespace doze::mpi
