#pragma once

#include <doze/detail/asio.hpp>

#include <boost/asio/post.hpp>
#include <string>
#include <tuple>

#include <doze/detail/operation.hpp>
#include <doze/error.hpp>

namespace doze::detail {

/// The operation of dispatcher::async_call, which waits for a worker's reply.
class job_op : public operation {
 public:
  using pointer = operation_ptr<job_op>;

  explicit job_op(asio::any_io_executor executor) : executor_(std::move(executor)) {}

  static void post_completion(pointer op, error_code error, std::string reply = {}) {
    op->results_ = {error, std::move(reply)};
    op->slot_ = nullptr;
    const asio::any_io_executor executor = op->executor_;
    asio::post(executor, [op = std::move(op)]() mutable { op.release()->complete(); });
  }

  /// Moves `op` to `slot`, from which cancellation can remove it. Its job has been sent.
  static void store_in_slot(pointer op, pointer& slot) noexcept {
    op->slot_ = &slot;
    slot = std::move(op);
  }

  /// Ignores total cancellation, because the job cannot be recalled from its worker.
  void cancel(cancellation type) {
    if (slot_ != nullptr && type != cancellation::total) {
      post_completion(std::move(*slot_), make_aborted_error());
    }
  }

  auto take_results() { return std::move(results_); }

 protected:
  ~job_op() = default;

 private:
  asio::any_io_executor executor_;
  pointer* slot_ = nullptr;
  std::tuple<error_code, std::string> results_;
};

}  // namespace doze::detail
