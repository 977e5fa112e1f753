#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "descent/support/errors.hpp"

namespace descent {

/// `portable` is whatever Eigen uses for the compiler's target: SSE2, NEON, or no SIMD at all.
enum class InstructionSet : std::uint8_t { portable, avx2, avx512 };

/// From the narrowest to the widest.
inline constexpr std::array instruction_sets{InstructionSet::portable, InstructionSet::avx2,
                                             InstructionSet::avx512};

constexpr std::string_view to_string(InstructionSet set) {
  if (set == InstructionSet::avx512) return "avx512";
  return set == InstructionSet::avx2 ? "avx2" : "portable";
}

/// Whether this build can use the set on this CPU.
inline bool is_supported(InstructionSet set) {
#ifdef DESCENT_X86_DISPATCH
  __builtin_cpu_init();
  if (set == InstructionSet::avx512) return static_cast<bool>(__builtin_cpu_supports("avx512f"));
  if (set == InstructionSet::avx2) return static_cast<bool>(__builtin_cpu_supports("avx2"));
#endif
  return set == InstructionSet::portable;
}

namespace detail {

DESCENT_COLD inline InstructionSet widest_supported() {
  InstructionSet widest = InstructionSet::portable;
  for (const InstructionSet set : instruction_sets) widest = is_supported(set) ? set : widest;
  return widest;
}

/// Before its initialization it is `portable`, which gives the same results.
inline std::atomic<InstructionSet> chosen_instruction_set = widest_supported();

}  // namespace detail

/// The set in use: the widest that is supported, unless another was pinned.
inline InstructionSet instruction_set() {
  return detail::chosen_instruction_set.load(std::memory_order_relaxed);
}

/// Pins the set for every optimizer in the process.
inline void set_instruction_set(InstructionSet set) {
  if (!is_supported(set)) {
    detail::reject({"instruction set ", to_string(set), " is not supported by this CPU or build"});
  }
  detail::chosen_instruction_set.store(set, std::memory_order_relaxed);
}

}  // namespace descent
