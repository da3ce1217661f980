#include "os/log.hpp"

#include <cstdio>

namespace doze::detail {
namespace {

// Never destroyed, because destructors of static objects can print too.
std::string& get_prefix() {
  static auto* const prefix = new std::string{"doze: "};
  return *prefix;
}

}  // namespace

void set_process_name(std::string_view name) { get_prefix() = "doze: " + std::string{name} + ": "; }

void print_lines(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) text += get_prefix() + line + '\n';
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

}  // namespace doze::detail
