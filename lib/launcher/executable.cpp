#include "launcher/executable.hpp"

#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <boost/system/error_code.hpp>  // Boost.Process 1.81 does not include it.
#include <cstring>
#include <fstream>

#define BOOST_PROCESS_USE_STD_FS  // Boost.Filesystem would have to be linked.
#if __has_include(<boost/process/v1/search_path.hpp>)
#define BOOST_PROCESS_VERSION 1
#include <boost/process/v1/search_path.hpp>
#else
#include <boost/process/search_path.hpp>
#endif

namespace doze::detail {
namespace {

std::string find_executable(const std::string& program) {
  return program.contains('/') ? program : boost::process::search_path(program).string();
}

template <class Record>
bool read_at(std::istream& file, std::size_t offset, Record& record) {
  file.seekg(static_cast<std::streamoff>(offset));
  return static_cast<bool>(file.read(reinterpret_cast<char*>(&record), sizeof record));
}

}  // namespace

std::string get_preload_obstacle(const std::string& program) {
  const std::string path = find_executable(program);
  struct stat file_status{};
  if (stat(path.c_str(), &file_status) != 0 || !S_ISREG(file_status.st_mode)) return {};
  std::ifstream file{path, std::ios::binary};
  ElfW(Ehdr) header{};
  if (!read_at(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return {};
  if (header.e_ehsize != sizeof header) return "it is built for another architecture";
  if (((file_status.st_mode & S_ISUID) != 0 && file_status.st_uid != getuid()) ||
      ((file_status.st_mode & S_ISGID) != 0 && file_status.st_gid != getgid())) {
    return "it is set-user-ID or set-group-ID";
  }
  for (std::size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment{};
    if (!read_at(file, header.e_phoff + i * header.e_phentsize, segment)) return {};
    if (segment.p_type == PT_INTERP) return {};
  }
  return "it is statically linked";
}

}  // namespace doze::detail
