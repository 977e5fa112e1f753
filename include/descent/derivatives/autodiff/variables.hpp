#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "descent/derivatives/autodiff/active.hpp"
#include "descent/derivatives/autodiff/tape.hpp"

namespace descent::detail::ad {

#if defined(DESCENT_X86_DISPATCH) && !defined(__NVCC__)
template <std::size_t Width>
struct WordRegister {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute of an alias
  typedef std::uint32_t Type __attribute__((vector_size(Width * sizeof(std::uint32_t))));
};

/// `write_variables` for floats from index `first`, a register at a time. It reads up to a cache
/// line of values past `end`. A line that is written whole need not be read first, which saves a
/// large network a tenth of its step or more.
template <std::size_t... Lane>
DESCENT_INLINE void write_registers(std::index_sequence<Lane...> /*lanes*/, void* entries,
                                    const float* values, std::size_t first, std::size_t end,
                                    Stamp stamp) {
  using Words = typename WordRegister<sizeof...(Lane)>::Type;
  constexpr std::uint32_t count = sizeof...(Lane) / 4;
  // A number is four words: the scale, the node, the stamp and the value.
  constexpr auto one = bit_cast<std::uint32_t>(1.0F);
  Words links{(Lane % 4 == 0   ? one
               : Lane % 4 == 1 ? static_cast<NodeIndex>(first + (Lane / 4) + 1)
                               : stamp)...};
  for (std::size_t i = first; i < end; i += count) {
    Words loaded;
    std::memcpy(&loaded, values + i, sizeof loaded);
#ifdef __clang__
    const Words numbers = __builtin_shufflevector(
        loaded, links, (Lane % 4 == 3 ? Lane / 4 : sizeof...(Lane) + Lane)...);
#else
    const Words numbers = __builtin_shuffle(
        loaded, links, Words{(Lane % 4 == 3 ? Lane / 4 : sizeof...(Lane) + Lane)...});
#endif
    std::memcpy(static_cast<std::uint32_t*>(entries) + (4 * i), &numbers, sizeof numbers);
    links += Words{(Lane % 4 == 1 ? count : 0)...};
  }
}
#endif

/// Makes entry i the variable with the value `values[i]` and the node i + 1.
template <Real T>
void write_variables(Active<TapeLink<T>>* entries, const T* values, std::size_t size, Stamp stamp) {
  const auto write = [&](std::size_t i) {
    entries[i] = {values[i], TapeLink<T>::to(i + 1, stamp)};
  };
  std::size_t i = 0;
#if defined(DESCENT_X86_DISPATCH) && !defined(__NVCC__)
  if constexpr (std::same_as<T, float>) {
    constexpr std::size_t per_line = 4;
    static_assert(per_line * sizeof *entries == cache_line);
    const std::size_t to_line =
        (0 - reinterpret_cast<std::uintptr_t>(entries)) % cache_line / sizeof *entries;
    if (size >= to_line + per_line + line_size<float>) {
      for (; i < to_line; ++i) write(i);
      i += (size - to_line - line_size<float>) / per_line * per_line;
      dispatch<float>([=]<class P>() DESCENT_INLINE_LAMBDA {
        write_registers(std::make_index_sequence<(P::width > 4 ? P::width : 4)>(), entries, values,
                        to_line, i, stamp);
      });
    }
  }
#endif
  for (; i < size; ++i) write(i);
}

}  // namespace descent::detail::ad
