#include "conformance_checker.hpp"

namespace doze::test {

struct conformance_checker::initiation {
  using executor_type = asio::any_io_executor;
  [[nodiscard]] executor_type get_executor() const noexcept { return checker->io_.get_executor(); }

  template <class Handler>
  void operator()(Handler token_handler) const {
    any_handler handler{get_executor(), counting_allocator<char>{checker->default_log_},
                        asio::get_associated_cancellation_slot(token_handler), &checker->results_,
                        nullptr};
    const auto executor = asio::get_associated_executor(token_handler, get_executor());
    // use_future's executor is not convertible. It only forwards exceptions, so it is not needed.
    if constexpr (std::is_convertible_v<decltype(executor), executor_type>)
      handler.executor = executor;
    if constexpr (std::is_same_v<asio::associated_allocator_t<Handler>, counting_allocator<char>>)
      handler.allocator = asio::get_associated_allocator(token_handler);
    handler.function = std::make_unique<std::function<void(error_code)>>(
        [expected_result = expected_outcome,
         inner = std::make_shared<Handler>(std::move(token_handler))](error_code error) {
          CHECK_MESSAGE(error == expected_result, error.message());
          std::move (*inner)(error_code{});
        });
    if (*start_counterpart) (*start_counterpart)();
    initiate(std::move(handler));
  }

  conformance_checker* checker;
  initiator initiate;
  const callback* start_counterpart;
  error_code expected_outcome;
};

void conformance_checker::check_tokens(const erased_operation& operation) {
  INFO(std::string{operation.name});
  results_.clear();
  check_conformance(io_, [&]<class Token>(Token&& token) {
    const std::size_t pending_count = pending_operations(io_.get_executor()).size();
    initiation checked_initiation{this, operation.make_operation(), &operation.start_counterpart,
                                  expected_error};
    CHECK(pending_operations(io_.get_executor()).size() <= pending_count);
    return asio::async_initiate<Token, void(error_code)>(std::move(checked_initiation), token);
  });
  CHECK(default_log_.live_count == 0);
}

void conformance_checker::check_cancellation(const erased_operation& operation,
                                             error_code expected_outcome) {
  INFO(std::string{operation.name}, ", cancelled");
  const std::size_t result_count = results_.size();
  int call_count = 0;
  asio::cancellation_signal signal;
  initiation{this, operation.make_operation(), &operation.start_counterpart, expected_outcome}(
      asio::bind_cancellation_slot(signal.slot(), move_only_handler{[&] { ++call_count; }}));
  signal.emit(asio::cancellation_type::all);
  CHECK(call_count == 0);
  run_until_done(io_);
  CHECK(call_count == 1);
  if (expected_outcome != expected_error) results_.resize(result_count);
}

}  // namespace doze::test
