#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace doze::test {

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread runs while a test holds one.

/// Sets an environment variable, and restores its previous value at the end of the scope.
class scoped_variable {
 public:
  scoped_variable(const char* name, const char* value) : name_(name) {
    if (const char* previous = std::getenv(name)) previous_value_ = previous;
    setenv(name, value, 1);
  }
  scoped_variable(const scoped_variable&) = delete;
  scoped_variable& operator=(const scoped_variable&) = delete;
  ~scoped_variable() {
    previous_value_ ? setenv(name_, previous_value_->c_str(), 1) : unsetenv(name_);
  }

 private:
  const char* name_;
  std::optional<std::string> previous_value_;
};

// NOLINTEND(concurrency-mt-unsafe)

}  // namespace doze::test
