#pragma once

#include <cstddef>
#include <cstdint>
#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

inline constexpr std::size_t cache_line = 64;

/// Of arrays on the stack and in objects. Bare metal has little memory, and seldom a cache.
/// It is at least the size of the widest pack.
#if defined(DESCENT_OPERATING_SYSTEM) || defined(DESCENT_X86_DISPATCH)
inline constexpr std::size_t array_alignment = cache_line;
#else
inline constexpr std::size_t array_alignment = alignof(std::max_align_t);
#endif

inline constexpr std::size_t huge_page = std::size_t{2} << 20U;

/// Asks for huge pages under a large array that has not been written yet. It is only a hint.
inline void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  if (bytes < 2 * huge_page) return;
  const std::size_t skipped = (0 - reinterpret_cast<std::uintptr_t>(memory)) % huge_page;
  madvise(static_cast<char*>(memory) + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
}

/// Aligns to `array_alignment`, and puts large arrays on huge pages where the system has them.
template <Real T>
struct StateAllocator {
  using value_type = T;  // NOLINT(readability-identifier-naming): the standard's name

  static constexpr bool aligns = array_alignment == cache_line;

  StateAllocator() = default;
  template <Real Other>
  StateAllocator(const StateAllocator<Other>& /*other*/) {}

  static bool is_large(std::size_t count) { return count * sizeof(T) >= 2 * huge_page; }
  static std::align_val_t alignment(std::size_t count) {
    return std::align_val_t{is_large(count) ? huge_page : cache_line};
  }

  T* allocate(std::size_t count) {
    if constexpr (!aligns) return static_cast<T*>(::operator new(count * sizeof(T)));
    void* memory = ::operator new(count * sizeof(T), alignment(count));
    prefer_huge_pages(memory, count * sizeof(T));
    return static_cast<T*>(memory);
  }
  void deallocate(T* memory, std::size_t count) {
    aligns ? ::operator delete(memory, alignment(count)) : ::operator delete(memory);
  }
  bool operator==(const StateAllocator&) const = default;
};

}  // namespace descent::detail
