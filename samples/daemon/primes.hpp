// The daemon's job function. Replace it with your own.
#pragma once

#include <boost/algorithm/string/trim.hpp>
#include <charconv>
#include <stdexcept>
#include <string>
#include <vector>

namespace service {

/// Parses a non-negative integer, ignoring surrounding whitespace. Throws std::invalid_argument.
inline std::size_t parse_number(const std::string& text, const std::string& parameter_name,
                                std::size_t max_value) {
  const std::string digits = boost::trim_copy(text);
  std::size_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc{} || end != digits.data() + digits.size() || value > max_value) {
    throw std::invalid_argument(parameter_name + " must be a whole number from 0 to " +
                                std::to_string(max_value));
  }
  return value;
}

/// Returns the number of primes up to the integer in `job`.
inline std::string count_primes(const std::string& job) {
  const std::size_t limit = parse_number(job, "the body", 1'000'000'000);
  std::vector<bool> is_composite(limit + 1);
  std::size_t count = 0;
  for (std::size_t n = 2; n <= limit; ++n) {
    if (is_composite[n]) continue;
    ++count;
    for (std::size_t multiple = n * n; multiple <= limit; multiple += n)
      is_composite[multiple] = true;
  }
  return std::to_string(count) + '\n';
}

}  // namespace service
