#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "descent/support/compiler.hpp"
#include "descent/support/errors.hpp"
#include "descent/support/real.hpp"

/// Makes the static variables of a function one for the whole program, even where its shared
/// libraries are built with hidden visibility.
#if defined(__GNUC__) && !defined(_WIN32)
#define DESCENT_PROGRAM_WIDE __attribute__((visibility("default")))
#else
#define DESCENT_PROGRAM_WIDE
#endif

namespace descent::detail::ad {

/// Identifies the call of a functor that a derivative belongs to. A constant has 0, and a result
/// has the bitwise or of its operands' stamps. No stamp's bits are a subset of another's, so a
/// result that depends on a number from another call never has the stamp of this one.
using Stamp = std::uint32_t;

/// On a tape, the number depends on a function at a pole or a branch point.
inline constexpr Stamp singular_flag = Stamp{1} << 31U;
/// On a tape, the link is a `SharedRecording::address_link`.
inline constexpr Stamp address_flag = Stamp{1} << 30U;

/// A serial number followed by the count of its zero bits, which is a Berger code.
DESCENT_PROGRAM_WIDE DESCENT_INLINE Stamp new_stamp() {
  constexpr int serial_bits = 25;  // the two bits above them are flags
  constexpr int count_bits = 5;
  constexpr std::uint32_t block = 256;  // a thread takes this many with one atomic operation
  static std::atomic<std::uint32_t> taken = 0;
  static DESCENT_THREAD_LOCAL std::uint32_t next = 0;
  std::uint32_t serial = next;
  if (serial % block == 0) [[unlikely]] {
    // A library with a count of its own starts elsewhere.
    const auto start = static_cast<std::uint32_t>(bit_cast<std::uintptr_t>(&taken)) / block * block;
    serial = start + taken.fetch_add(block, std::memory_order_relaxed);
  }
  next = serial + 1;
  serial %= 1U << serial_bits;
  return (serial << count_bits) | static_cast<Stamp>(serial_bits - std::popcount(serial));
}

[[noreturn]] DESCENT_COLD inline void reject_foreign_number() {
  reject(
      {"an autodiff functor uses a Dual that was kept from an earlier call, or that belongs to "
       "another autodiff: keep or pass its value_of, which is a constant"});
}

/// Throws unless all of `used` comes from constants and from the call with the stamp `own`.
DESCENT_INLINE void require_own(Stamp used, Stamp own) {
  if ((used & ~(own | singular_flag)) != 0) reject_foreign_number();
}

}  // namespace descent::detail::ad
