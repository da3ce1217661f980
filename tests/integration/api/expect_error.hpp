// Assertions on the value and the message of an error.
#pragma once

#include <string>

#include "mpi/fixture.hpp"

namespace doze::test {

struct api_fixture : mpi_fixture {
  /// Checks that `error` equals `expected`, and that its message starts with `expected_message`.
  static void check_error(error_code error, mpi::error expected,
                          const std::string& expected_message) {
    CHECK(error == expected);
    CHECK(error.category() == mpi::error_category());
    CHECK(error.message().substr(0, expected_message.size()) == expected_message);
  }

  /// Returns a completion handler that calls check_error(). All operations share its type, which
  /// limits the number of template instantiations.
  auto expect_error(mpi::error expected, std::string expected_message) {
    ++expected_error_count;
    return [this, expected, text = std::move(expected_message)](error_code error, auto&&...) {
      --expected_error_count;
      check_error(error, expected, text);
    };
  }

  /// Runs the io_context, and checks that every handler from expect_error() was invoked.
  void run_expected_errors() {
    run_until_done(io);
    CHECK(expected_error_count == 0);
  }

  /// Checks that `action` throws a system_error that satisfies check_error().
  static void check_throws(const std::function<void()>& action, mpi::error expected,
                           const std::string& expected_message) {
    try {
      action();
      FAIL_CHECK("no exception was thrown; expected: ", expected_message);
    } catch (const system_error& exception) {
      check_error(exception.code(), expected, expected_message);
      CHECK(std::string{exception.what()}.contains(expected_message));
    }
  }

  int expected_error_count = 0;
};

}  // namespace doze::test
