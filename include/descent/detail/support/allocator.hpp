#pragma once

#include <cstddef>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "descent/detail/support/real.hpp"

namespace descent::detail {

inline constexpr std::size_t cache_line = 64;

/// Aligns to cache lines, and puts large arrays on huge pages where the system has them.
template <Real T>
struct StateAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name
  static constexpr std::size_t huge_page = std::size_t{2} << 20U;

  StateAllocator() = default;
  template <Real Other>
  StateAllocator(const StateAllocator<Other>& /*other*/) {}

  static bool is_large(std::size_t count) { return count * sizeof(T) >= 2 * huge_page; }
  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{is_large(count) ? huge_page : cache_line};
  }

  T* allocate(std::size_t count) {
    void* memory = ::operator new(count * sizeof(T), alignment(count));
#ifdef MADV_HUGEPAGE
    if (is_large(count)) madvise(memory, count * sizeof(T), MADV_HUGEPAGE);  // only a hint
#endif
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) { ::operator delete(memory, alignment(count)); }
  bool operator==(const StateAllocator&) const = default;
};

}  // namespace descent::detail
