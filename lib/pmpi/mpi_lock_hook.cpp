#include "pmpi/mpi_lock_hook.hpp"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace doze::detail {
namespace {

int lock_mutex(pthread_mutex_t* mutex) noexcept {
  ++mpi_locks.depth;
  return pthread_mutex_lock(mutex);
}

int unlock_mutex(pthread_mutex_t* mutex) noexcept {
  const int code = pthread_mutex_unlock(mutex);
  // The mutex may have been locked before the patch, or with pthread_mutex_trylock().
  if (mpi_locks.depth == 0) return code;
  --mpi_locks.depth;
  if (mpi_locks.depth == 0 && mpi_locks.on_release != nullptr) {
    std::exchange(mpi_locks.on_release, nullptr)();
  }
  return code;
}

template <class T>
T* to_pointer(ElfW(Addr) address) noexcept {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Returns the entries of the global offset table that refer to `name`.
std::vector<ElfW(Addr)> find_references(const link_map& object, std::string_view name) {
  // glibc relocates the addresses in the dynamic section, except on a few architectures.
  const auto get_value = [&](ElfW(Sxword) tag, bool is_address) -> ElfW(Addr) {
    for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
      const ElfW(Addr) value = entry->d_un.d_ptr;
      if (entry->d_tag == tag)
        return is_address && value < object.l_addr ? value + object.l_addr : value;
    }
    return 0;
  };
  const auto* const symbols = to_pointer<const ElfW(Sym)>(get_value(DT_SYMTAB, true));
  const auto* const names = to_pointer<const char>(get_value(DT_STRTAB, true));
  std::vector<ElfW(Addr)> references;
  if (sizeof(void*) != 8 || get_value(DT_RELA, true) == 0) return references;
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    for (const ElfW(Rela) & relocation :
         std::span{to_pointer<const ElfW(Rela)>(get_value(table, true)),
                   get_value(size, false) / sizeof(ElfW(Rela))}) {
      const auto index = ELF64_R_SYM(relocation.r_info);
      if (index != 0 && relocation.r_addend == 0 && name == names + symbols[index].st_name) {
        references.push_back(object.l_addr + relocation.r_offset);
      }
    }
  }
  return references;
}

/// Whether the dynamic linker has made the page read-only, as it does for whole pages of RELRO.
bool is_read_only(ElfW(Addr) page, ElfW(Addr) page_size) noexcept {
  std::pair range{page, page + page_size};
  return dl_iterate_phdr(
             [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
               const auto [first, last] = *static_cast<decltype(range)*>(data);
               for (const ElfW(Phdr) & segment : std::span{object->dlpi_phdr, object->dlpi_phnum}) {
                 const ElfW(Addr) start = object->dlpi_addr + segment.p_vaddr;
                 if (segment.p_type == PT_GNU_RELRO && start < last &&
                     last <= start + segment.p_memsz) {
                   return 1;
                 }
               }
               return 0;
             },
             &range) != 0;
}

bool redirect(const link_map& object, std::string_view name, int (*replacement)(pthread_mutex_t*)) {
  const auto page_size = static_cast<ElfW(Addr)>(getpagesize());
  return std::ranges::all_of(find_references(object, name), [&](ElfW(Addr) reference) {
    const ElfW(Addr) page = reference / page_size * page_size;
    const bool is_protected = is_read_only(page, page_size);
    if (is_protected && mprotect(to_pointer<void>(page), page_size, PROT_READ | PROT_WRITE) != 0) {
      return false;
    }
    std::atomic_ref{*to_pointer<decltype(replacement)>(reference)} = replacement;
    if (is_protected) mprotect(to_pointer<void>(page), page_size, PROT_READ);
    return true;
  });
}

}  // namespace

void install_mpi_lock_hook(const void* address) noexcept try {
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return;
  // In this order, so that `depth` cannot rise without falling again.
  if (redirect(*object, "pthread_mutex_unlock", unlock_mutex)) {
    redirect(*object, "pthread_mutex_lock", lock_mutex);
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the hook is optional.
}

}  // namespace doze::detail
