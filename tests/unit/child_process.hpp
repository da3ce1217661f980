#pragma once

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>

namespace doze::test {

struct child_result {
  bool has_succeeded = false;
  std::string error_output;
};

/// Runs `function`, which returns whether it succeeded, in a child process with a timeout. This is
/// for changes to the process that cannot be undone.
template <class Function>
child_result run_in_child(Function function) {
  constexpr unsigned timeout_seconds = 120;
  std::array<int, 2> pipe_ends{};
  REQUIRE(pipe(pipe_ends.data()) == 0);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(timeout_seconds);
    dup2(pipe_ends[1], STDERR_FILENO);
    _exit([&]() noexcept { return function() ? 0 : 1; }());
  }
  close(pipe_ends[1]);
  child_result result;
  std::array<char, 256> buffer{};
  for (ssize_t count = 0; (count = read(pipe_ends[0], buffer.data(), buffer.size())) > 0;) {
    result.error_output.append(buffer.data(), static_cast<std::size_t>(count));
  }
  close(pipe_ends[0]);
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  result.has_succeeded = status == 0;
  return result;
}

}  // namespace doze::test
