// The doze command: turns its options into DOZE_* variables, and executes the program.
#include <dlfcn.h>
#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <iostream>
#include <utility>
#include <vector>

#include "launcher/executable.hpp"
#include "pmpi/preload.hpp"
#include "policy/settings.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): there is one thread.
namespace doze::detail {
namespace {

constexpr const char* usage = R"(Usage: doze [OPTION...] PROGRAM [ARG...]
       doze --info
Runs an MPI program so that its ranks sleep while they wait:

    mpirun -n 8 doze ./solver input.dat

  --policy NAME         adaptive (the default), spin, yield or sleep
  --spin-time TIME      how long to spin for a message that is expected soon
  --test-interval TIME  the longest interval of timer polling
  --longest-sleep TIME  the fallback timeout of every sleep, or never
  --stall-report TIME   report each call that has waited this long
  --report              at MPI_Finalize, print each rank's sleep, CPU and wake-ups
  --info                at MPI_Init, print what wakes each rank; needs no PROGRAM
  --help, --version

A TIME is a number and a unit, such as 50us or 2s. The exit status is the
program's; or 125 if doze fails, 126 if the program cannot be run, and 127 if it
is not found.
)";

struct setting {
  const char* option;
  const char* variable;
  bool has_value;
};

constexpr std::array settings{setting{"policy", "DOZE_POLICY", true},
                              setting{"spin-time", "DOZE_SPIN_TIME", true},
                              setting{"test-interval", "DOZE_TEST_INTERVAL", true},
                              setting{"longest-sleep", "DOZE_LONGEST_SLEEP", true},
                              setting{"stall-report", "DOZE_STALL_REPORT", true},
                              setting{"report", "DOZE_REPORT", false},
                              setting{"info", "DOZE_INFO", false}};

[[noreturn]] void exit_with_error(int status, const std::string& reason) {
  std::cerr << "doze: " + reason + '\n';
  std::exit(status);
}

[[noreturn]] void exit_with_output(const std::string& text) {
  std::cout << text;
  std::exit(EXIT_SUCCESS);
}

/// Returns whether --info was given.
bool apply_options(int argc, char** argv) {
  std::vector<option> options;
  options.reserve(std::size(settings));
  for (const setting& entry : settings) {
    options.push_back(
        {entry.option, entry.has_value ? required_argument : no_argument, nullptr, 0});
  }
  options.insert(options.end(),
                 {{"help", no_argument, nullptr, 'h'}, {"version", no_argument, nullptr, 'V'}, {}});
  std::vector<setting> given_settings;
  for (int index = 0, code = 0;
       (code = getopt_long(argc, argv, "+hV", options.data(), &index)) != -1;) {
    if (code == 'h') exit_with_output(usage);
    if (code == 'V') exit_with_output("doze " DOZE_VERSION ", for " DOZE_MPI_NAME "\n");
    if (code != 0) exit_with_error(exit_doze_failed, "see doze --help");
    const setting& selected =
        given_settings.emplace_back(settings.at(static_cast<std::size_t>(index)));
    if (selected.has_value && *optarg == '\0')
      exit_with_error(exit_doze_failed, std::string{"--"} + selected.option + " needs a value");
    setenv(selected.variable, selected.has_value ? optarg : "on", 1);
  }
  try {
    read_all_settings();
  } catch (const std::invalid_argument& error) {
    std::string reason = error.what();
    for (const setting& entry : given_settings) {
      if (!reason.starts_with(entry.variable)) continue;
      reason.replace(0, std::strlen(entry.variable), std::string{"--"} + entry.option);
    }
    exit_with_error(exit_doze_failed, reason);
  }
  return std::ranges::contains(given_settings, std::string_view{"info"}, &setting::option);
}

void prepend_entry(const char* variable, const std::string& entry) {
  const char* value = std::getenv(variable);
  const std::string original = value != nullptr ? value : "";
  setenv(get_backup_name(variable).c_str(), original.c_str(), 0);
  setenv(variable, (original.empty() ? entry : entry + ':' + original).c_str(), 1);
}

void set_up_preload() {
  const auto executable_directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  std::string directory =
      (executable_directory / DOZE_TO_LIBRARIES / "").lexically_normal().string();
  if (!std::filesystem::exists(directory + DOZE_PMPI_FILE)) {
    exit_with_error(exit_doze_failed,
                    "the installation is incomplete: " + directory + DOZE_PMPI_FILE " is missing");
  }
  if (directory.find_first_of(":;") != std::string::npos) {
    exit_with_error(exit_doze_failed, "the dynamic linker cannot load from " + directory +
                                          ": move doze to a path without : or ;");
  }
  // LD_PRELOAD treats a space as a separator.
  if (directory.contains(' ')) prepend_entry("LD_LIBRARY_PATH", std::exchange(directory, {}));
  prepend_entry("LD_PRELOAD", directory + DOZE_PMPI_FILE ":" + directory + DOZE_TRANSPORT_FILE ":" +
                                  directory + DOZE_MPI_FILE);
}

/// Initializes and finalizes MPI, if the wrappers have been preloaded into this process.
void run_info_mode() {
  auto* const init = reinterpret_cast<int (*)(int*, char***)>(dlsym(RTLD_DEFAULT, "MPI_Init"));
  auto* const finalize = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPI_Finalize"));
  if (init == nullptr || finalize == nullptr)
    exit_with_error(exit_doze_failed, "its libraries could not be preloaded");
  std::exit(init(nullptr, nullptr) == 0 && finalize() == 0 ? EXIT_SUCCESS : exit_doze_failed);
}

[[noreturn]] void run_command(int argc, char** argv) {
  const bool prints_info = apply_options(argc, argv);
  const bool has_program = optind < argc;
  if (!has_program && !prints_info)
    exit_with_error(exit_doze_failed, "no program was given: see doze --help");
  if (!has_program && std::getenv(get_backup_name("LD_PRELOAD").c_str()) != nullptr)
    run_info_mode();
  const std::string program = has_program ? argv[optind] : "/proc/self/exe";
  if (const std::string reason = get_preload_obstacle(program); !reason.empty()) {
    exit_with_error(exit_cannot_execute, "cannot be loaded into " + program + ": " + reason);
  }
  set_up_preload();
  execvp(program.c_str(), has_program ? argv + optind : argv);
  const int error = errno;
  const bool is_in_current_directory =
      error == ENOENT && !program.contains('/') && access(program.c_str(), X_OK) == 0;
  exit_with_error(error == ENOENT ? exit_not_found : exit_cannot_execute,
                  "cannot run " + program + ": " + std::strerror(error) +
                      (is_in_current_directory ? ". Did you mean ./" + program + "?" : ""));
}

}  // namespace
}  // namespace doze::detail
// NOLINTEND(concurrency-mt-unsafe)

int main(int argc, char** argv) { doze::detail::run_command(argc, argv); }
