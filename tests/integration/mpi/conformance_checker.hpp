// Runs the conformance checks on an operation with only one instantiation of that operation. The
// operation is created with asio::deferred and initiated with an any_handler, which wraps the
// handler of each token and has its executor, allocator and cancellation slot.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "fixture.hpp"
#include "support/conformance.hpp"

namespace doze::test {

struct any_handler {
  using executor_type = asio::any_io_executor;
  using allocator_type = counting_allocator<char>;
  using cancellation_slot_type = asio::cancellation_slot;

  [[nodiscard]] executor_type get_executor() const noexcept { return executor; }
  [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator; }
  [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept { return slot; }

  template <class... Result>
  void operator()(error_code error, Result... result) {
    (results->push_back(std::make_shared<Result>(std::move(result))), ...);
    (*function)(error);
  }

  executor_type executor;
  allocator_type allocator;
  cancellation_slot_type slot;
  std::vector<std::shared_ptr<void>>* results;
  std::unique_ptr<std::function<void(error_code)>> function;
};

/// `make_operation` returns a new deferred operation on the io_context. `start_counterpart` runs
/// just before each initiation, and starts the matching operation, such as a send for a receive.
class conformance_checker {
 public:
  using callback = std::function<void()>;

  explicit conformance_checker(asio::io_context& io) : io_(io) {}

  /// Checks an operation that ignores cancellation.
  template <class MakeOperation>
  void check(const char* name, MakeOperation make_operation,
             const callback& start_counterpart = {}) {
    const erased_operation erased{name, erase_type(make_operation), start_counterpart};
    check_tokens(erased);
    check_cancellation(erased, expected_error);
  }

  /// Checks an operation that cancellation aborts, provided that only `start_before_cancel` has
  /// run.
  template <class MakeOperation>
  void check_cancellable(const char* name, MakeOperation make_operation,
                         const callback& start_counterpart,
                         const callback& start_before_cancel = {}) {
    check_tokens({name, erase_type(make_operation), start_counterpart});
    check_cancellation({name, erase_type(make_operation), start_before_cancel},
                       asio::error::operation_aborted);
  }

  /// Returns the result of each run of the last checked operation that ended with `expected_error`.
  template <class Result>
  std::vector<Result> take_results() {
    std::vector<Result> values;
    for (const auto& result : std::exchange(results_, {}))
      values.push_back(std::move(*static_cast<Result*>(result.get())));
    REQUIRE(!values.empty());
    return values;
  }

  error_code expected_error;

 private:
  using initiator = std::function<void(any_handler)>;
  struct erased_operation {
    const char* name;
    std::function<initiator()> make_operation;
    callback start_counterpart;
  };
  struct initiation;

  template <class MakeOperation>
  static std::function<initiator()> erase_type(MakeOperation make_operation) {
    return [make_operation]() -> initiator {
      return [deferred_operation = std::make_shared<decltype(make_operation())>(make_operation())](
                 any_handler handler) { std::move (*deferred_operation)(std::move(handler)); };
    };
  }

  void check_tokens(const erased_operation& operation);
  void check_cancellation(const erased_operation& operation, error_code expected_outcome);

  asio::io_context& io_;
  allocation_log default_log_;
  std::vector<std::shared_ptr<void>> results_;
};

}  // namespace doze::test
