#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

#ifdef DESCENT_X86_DISPATCH

// Written with vector extensions and not with <immintrin.h>, which takes about as long to compile
// as Eigen. The root, the minimum and the maximum have no operator, and are single instructions.

#define DESCENT_AVX2 __attribute__((target("avx2")))
#define DESCENT_AVX512 __attribute__((target("avx512f")))

// NOLINTBEGIN(bugprone-macro-parentheses): attributes and asm text cannot be parenthesised.
// The output is a local, because GCC keeps a struct in memory once asm has written to a member.
#define DESCENT_X86_INSTRUCTION(mnemonic, operands, result, ...) \
  Register output;                                               \
  if constexpr (std::is_same_v<T, float>) {                      \
    asm(mnemonic "ps " operands : "=v"(output) : __VA_ARGS__);   \
  } else {                                                       \
    asm(mnemonic "pd " operands : "=v"(output) : __VA_ARGS__);   \
  }                                                              \
  result = output

// In `min` and `max` the operands are swapped, so that a NaN in `a` stays, as in std::min.
#define DESCENT_X86_BINARY(TARGET, name, mnemonic, first, second)                             \
  TARGET static void name(Register& a, const Register& b) {                                   \
    DESCENT_X86_INSTRUCTION(mnemonic, "{%2, %1, %0|%0, %1, %2}", a, "v"(first), "v"(second)); \
  }

// A template cannot choose its target attribute, so a macro writes what both widths share.
#define DESCENT_X86_LANES(TARGET, bytes)                                                        \
  using Scalar = T;                                                                             \
  using Bit = BitsOf<T>;                                                                        \
  typedef T Register __attribute__((vector_size(bytes)));                                       \
  typedef Bit Bits __attribute__((vector_size(bytes)));                                         \
  typedef float Words __attribute__((vector_size(bytes)));                                      \
  static constexpr Index width = bytes / sizeof(T);                                             \
  static constexpr std::size_t alignment = bytes;                                               \
  template <class Function, class... Packs>                                                     \
  TARGET DESCENT_FLATTEN DESCENT_NOCLONE static auto call(const Function& f, Packs&... packs) { \
    return f(packs...);                                                                         \
  }                                                                                             \
  TARGET static void fill(Register& a, T number) { a = number - Register{}; }                   \
  TARGET static void load(Register& a, const T* from) { std::memcpy(&a, from, bytes); }         \
  TARGET static void store(const Register& a, T* to) {                                          \
    typedef T Unaligned __attribute__((vector_size(bytes), aligned(sizeof(T))));                \
    *reinterpret_cast<Unaligned*>(to) = a;                                                      \
  }                                                                                             \
  TARGET static void add(Register& a, const Register& b) { a += b; }                            \
  TARGET static void subtract(Register& a, const Register& b) { a -= b; }                       \
  TARGET static void multiply(Register& a, const Register& b) {                                 \
    Register product = a * b;                                                                   \
    asm("" : "+v"(product)); /* so that it is not fused into a sum */                           \
    a = product;                                                                                \
  }                                                                                             \
  TARGET static void divide(Register& a, const Register& b) { a /= b; }                         \
  TARGET static void larger(Register& a, const Register& b) {                                   \
    Bits first;                                                                                 \
    Bits second;                                                                                \
    std::memcpy(&first, &a, bytes);                                                             \
    std::memcpy(&second, &b, bytes);                                                            \
    first = first < second ? second : first;                                                    \
    std::memcpy(&a, &first, bytes);                                                             \
  }                                                                                             \
  TARGET static void largest_lane(const Register& a, T& largest) {                              \
    Bit lanes[width]; /* NOLINT(*-c-arrays) */                                                  \
    std::memcpy(lanes, &a, bytes);                                                              \
    Bit most = 0;                                                                               \
    for (const Bit lane : lanes) most = most < lane ? lane : most;                              \
    std::memcpy(&largest, &most, sizeof most);                                                  \
  }                                                                                             \
  DESCENT_X86_BINARY(TARGET, minimum, "vmin", b, a)                                             \
  DESCENT_X86_BINARY(TARGET, maximum, "vmax", b, a)                                             \
  TARGET static void root(Register& a) {                                                        \
    DESCENT_X86_INSTRUCTION("vsqrt", "{%1, %0|%0, %1}", a, "v"(a));                             \
  }                                                                                             \
  TARGET static void magnitude(Register& a) {                                                   \
    Bits bits; /* nvcc refuses a cast between these two types */                                \
    std::memcpy(&bits, &a, bytes);                                                              \
    bits &= (std::numeric_limits<Bit>::max)();                                                  \
    std::memcpy(&a, &bits, bytes);                                                              \
  }                                                                                             \
  TARGET static void take_if_less(Register& a, const Register& b, const Register& smaller,      \
                                  const Register& larger) {                                     \
    a = smaller < larger ? b : a;                                                               \
  }
// NOLINTEND(bugprone-macro-parentheses)

namespace descent::detail {

// NOLINTBEGIN(bugprone-branch-clone): the branches differ in their asm text.

// Partial loads and stores move 32-bit words, so that one instruction serves both scalar types.

template <Real T>
struct Avx2 {
  DESCENT_X86_LANES(DESCENT_AVX2, 32)
  using Mask = int __attribute__((vector_size(32)));

  DESCENT_AVX2 static Mask first(Index count) {
    return Mask{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int>(count * Index{sizeof(T)});
  }
  DESCENT_AVX2 static void load_first(Register& a, const T* from, Index count) {
    a = reinterpret_cast<Register>(
        __builtin_ia32_maskloadps256(reinterpret_cast<const Words*>(from), first(count)));
  }
  DESCENT_AVX2 static void store_first(const Register& a, T* to, Index count) {
    __builtin_ia32_maskstoreps256(reinterpret_cast<Words*>(to), first(count),
                                  reinterpret_cast<Words>(a));
  }
  DESCENT_AVX2 static void load_rest(Register& a, const T* from, Index count) {
    const Words rest =
        __builtin_ia32_maskloadps256(reinterpret_cast<const Words*>(from - count), ~first(count));
    a = reinterpret_cast<Register>(first(count) ? reinterpret_cast<Words>(a) : rest);
  }
  DESCENT_AVX2 static void store_rest(const Register& a, T* to, Index count) {
    __builtin_ia32_maskstoreps256(reinterpret_cast<Words*>(to - count), ~first(count),
                                  reinterpret_cast<Words>(a));
  }
};

template <Real T>
struct Avx512 {
  DESCENT_X86_LANES(DESCENT_AVX512, 64)

  DESCENT_INLINE static std::uint16_t first(Index count) {
    return static_cast<std::uint16_t>((1U << (static_cast<unsigned>(count) * sizeof(T) / 4)) - 1);
  }
  DESCENT_AVX512 static void load_first(Register& a, const T* from, Index count) {
    a = reinterpret_cast<Register>(__builtin_ia32_loadups512_mask(
        reinterpret_cast<const float*>(from), Words{}, first(count)));
  }
  DESCENT_AVX512 static void store_first(const Register& a, T* to, Index count) {
    __builtin_ia32_storeups512_mask(reinterpret_cast<float*>(to), reinterpret_cast<Words>(a),
                                    first(count));
  }
  DESCENT_AVX512 static void load_rest(Register& a, const T* from, Index count) {
    a = reinterpret_cast<Register>(__builtin_ia32_loadups512_mask(
        reinterpret_cast<const float*>(from - count), reinterpret_cast<Words>(a),
        static_cast<std::uint16_t>(~first(count))));
  }
  DESCENT_AVX512 static void store_rest(const Register& a, T* to, Index count) {
    __builtin_ia32_storeups512_mask(reinterpret_cast<float*>(to - count),
                                    reinterpret_cast<Words>(a),
                                    static_cast<std::uint16_t>(~first(count)));
  }
};

// NOLINTEND(bugprone-branch-clone)

}  // namespace descent::detail

#undef DESCENT_X86_LANES
#undef DESCENT_X86_BINARY
#undef DESCENT_X86_INSTRUCTION

#endif
