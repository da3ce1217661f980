#include "command_line.hpp"

#include <algorithm>
#include <charconv>
#include <format>
#include <stdexcept>

namespace bench {
namespace {

template <class Number>
Number parse_positive_number(std::string_view text, std::string_view parameter_name) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc{} && end == text.end() && value > 0) return value;
  throw std::invalid_argument{
      std::format("{} is '{}', expected a positive number", parameter_name, text)};
}

workload find_workload(std::string_view name) {
  std::string known_names;
  for (const auto& group :
       {get_throughput_workloads(), get_waiting_workloads(), get_late_peer_workloads(),
        get_pending_workloads(), get_thread_workloads()}) {
    for (const workload& candidate : group) {
      if (candidate.name == name) return candidate;
      known_names.append(" ").append(candidate.name);
    }
  }
  throw std::invalid_argument{
      std::format("unknown workload '{}', expected one of:{}", name, known_names)};
}

}  // namespace

std::pair<std::string_view, int> split_parameter(std::string_view argument) {
  const std::size_t colon_index = argument.find(':');
  if (colon_index == std::string_view::npos) return {argument, 0};
  return {argument.substr(0, colon_index),
          parse_positive_number<int>(argument.substr(colon_index + 1), "PARAMETER")};
}

command_line parse_command_line(std::span<char*> arguments) {
  if (arguments.size() < 4) {
    throw std::invalid_argument{"expected the arguments MODE SECONDS WORKLOAD[:PARAMETER]..."};
  }
  command_line command;
  command.mode = arguments[1];
  command.duration = parse_positive_number<double>(arguments[2], "SECONDS");
  for (const char* argument : arguments.subspan(3)) {
    const auto [name, parameter] = split_parameter(argument);
    const workload definition = find_workload(name);
    if (parameter == 0 && !definition.parameter_name.empty()) {
      throw std::invalid_argument{std::format("workload '{0}' has no parameter, expected {0}:{1}",
                                              name, definition.parameter_name)};
    }
    command.workloads.emplace_back(argument, definition, parameter);
    command.thread_level = std::max(command.thread_level, definition.thread_level);
  }
  return command;
}

void run_workloads(const command_line& command, backend& backend) {
  int thread_level = MPI_THREAD_SINGLE;
  MPI_Query_thread(&thread_level);
  if (thread_level < command.thread_level) {
    throw std::runtime_error{std::format("MPI provides thread level {}, expected {}", thread_level,
                                         command.thread_level)};
  }
  for (const auto& [argument, definition, parameter] : command.workloads) {
    if (definition.rank_count != any_rank_count && definition.rank_count != get_rank_count()) {
      throw std::runtime_error{std::format("workload '{}' has {} ranks, expected {}", argument,
                                           get_rank_count(), definition.rank_count)};
    }
    definition.run({backend, argument, parameter, command.duration});
  }
}

}  // namespace bench
