#pragma once

#include <Eigen/Core>
#include <array>
#include <cmath>
#include <type_traits>

#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

// Elsewhere Eigen has no packets, or divides them approximately, as on 32-bit ARM.
#if defined(EIGEN_VECTORIZE_SSE2) || defined(EIGEN_VECTORIZE_VSX) || \
    (defined(EIGEN_VECTORIZE_NEON) && defined(__aarch64__))
constexpr int portable_bytes = 16;
#else
constexpr int portable_bytes = 0;
#endif

/// The width is part of the type's name, so files that Eigen vectorises differently, such as a .cu
/// and a .cpp file, can be in one program.
template <Real T>
constexpr int portable_width =
    portable_bytes == 0 || std::is_same_v<T, long double> ? 1 : portable_bytes / int{sizeof(T)};

/// Lanes on the packets with which Eigen vectorises for the compiler's target. With `Width` 1, the
/// register is a plain number.
template <Real T, int Width>
struct Portable {
  using Scalar = T;
  using Register =
      std::conditional_t<Width == 1, T, typename Eigen::internal::find_best_packet<T, Width>::type>;
  static constexpr Index width = Eigen::internal::unpacket_traits<Register>::size;
  static constexpr std::size_t alignment = alignof(Register);
  using Buffer = std::array<T, static_cast<std::size_t>(width)>;

  template <class Function, class... Packs>
  DESCENT_FLATTEN DESCENT_NOCLONE static auto call(const Function& f, Packs&... packs) {
    return f(packs...);
  }
  DESCENT_ALWAYS_INLINE static void fill(Register& a, T number) {
    a = Eigen::internal::pset1<Register>(number);
  }
  DESCENT_ALWAYS_INLINE static void load(Register& a, const T* from) {
    a = Eigen::internal::ploadu<Register>(from);
  }
  DESCENT_ALWAYS_INLINE static void store(const Register& a, T* to) {
    Eigen::internal::pstoreu(to, a);
  }
  static void load_first(Register& a, const T* from, Index count) {
    Buffer buffer{};
    for (Index i = 0; i < width; ++i) buffer.data()[i] = i < count ? from[i] : 0;
    load(a, buffer.data());
  }
  static void store_first(const Register& a, T* to, Index count) {
    Buffer buffer{};
    store(a, buffer.data());
    for (Index i = 0; i < width && i < count; ++i) to[i] = buffer.data()[i];
  }

  DESCENT_ALWAYS_INLINE static void add(Register& a, const Register& b) {
    a = Eigen::internal::padd(a, b);
  }
  DESCENT_ALWAYS_INLINE static void subtract(Register& a, const Register& b) {
    a = Eigen::internal::psub(a, b);
  }
  DESCENT_ALWAYS_INLINE static void multiply(Register& a, const Register& b) {
    Register product = Eigen::internal::pmul(a, b);
    keep_rounded(product);
    a = product;
  }
  DESCENT_ALWAYS_INLINE static void divide(Register& a, const Register& b) {
    a = Eigen::internal::pdiv(a, b);
  }
  DESCENT_ALWAYS_INLINE static void minimum(Register& a, const Register& b) {
    a = Eigen::internal::pmin(a, b);
  }
  DESCENT_ALWAYS_INLINE static void maximum(Register& a, const Register& b) {
    a = Eigen::internal::pmax(a, b);
  }
  DESCENT_ALWAYS_INLINE static void magnitude(Register& a) { a = Eigen::internal::pabs(a); }
  static void larger(Register& a, const Register& b) {
    if constexpr (width == 1) {
      a = detail::larger(a, b);
    } else {
      std::array<Buffer, 2> both{};
      store(a, both[0].data());
      store(b, both[1].data());
      for (std::size_t k = 0; k < both[0].size(); ++k)
        both[0][k] = detail::larger(both[0][k], both[1][k]);
      load(a, both[0].data());
    }
  }
  static void largest_lane(const Register& a, T& largest) {
    Buffer buffer{};
    store(a, buffer.data());
    largest = buffer[0];
    for (std::size_t k = 1; k < buffer.size(); ++k) largest = detail::larger(largest, buffer[k]);
  }
  DESCENT_ALWAYS_INLINE static void take_if_less(Register& a, const Register& b,
                                                 const Register& smaller, const Register& larger) {
    if constexpr (width == 1) {
      a = smaller < larger ? b : a;
    } else {
      a = Eigen::internal::pselect(Eigen::internal::pcmp_lt(smaller, larger), b, a);
    }
  }

  // Eigen's own packet root is approximate on some targets and flushes subnormal numbers.
  static void root(Register& a) {
    if constexpr (width == 1) {
      scalar_root(a);
#if defined(EIGEN_VECTORIZE_SSE2)
    } else if constexpr (width == 4) {
      a = _mm_sqrt_ps(a);
    } else if constexpr (width == 2) {
      a = _mm_sqrt_pd(a);
#elif defined(EIGEN_VECTORIZE_NEON) && defined(__aarch64__)
    } else if constexpr (width == 4) {
      a = vsqrtq_f32(a);
    } else if constexpr (width == 2) {
      a = vsqrtq_f64(a);
#endif
    } else {
      Buffer buffer{};
      store(a, buffer.data());
      for (T& lane : buffer) lane = std::sqrt(lane);
      load(a, buffer.data());
    }
  }

 private:
  /// std::sqrt may call the library to set errno, so the compiler spills registers around it.
  DESCENT_ALWAYS_INLINE static void scalar_root(T& a) {
#if defined(__GNUC__) && defined(__x86_64__) && defined(__AVX__)
    if constexpr (std::is_same_v<T, float>) asm("vsqrtss %0, %0, %0" : "+x"(a));
    if constexpr (std::is_same_v<T, double>) asm("vsqrtsd %0, %0, %0" : "+x"(a));
    if constexpr (!std::is_same_v<T, long double>) return;
#elif defined(__GNUC__) && defined(__x86_64__)
    if constexpr (std::is_same_v<T, float>) asm("sqrtss %0, %0" : "+x"(a));
    if constexpr (std::is_same_v<T, double>) asm("sqrtsd %0, %0" : "+x"(a));
    if constexpr (!std::is_same_v<T, long double>) return;
#endif
    a = std::sqrt(a);
  }

  /// Stops the compiler from fusing a product into the sum that follows, or regrouping it.
  DESCENT_ALWAYS_INLINE static void keep_rounded([[maybe_unused]] Register& a) {
    if constexpr (!std::is_same_v<T, long double>) {
#if defined(__GNUC__) && defined(__x86_64__)
      asm("" : "+x"(a));
#elif defined(__GNUC__) && defined(__aarch64__)
      asm("" : "+w"(a));
#elif defined(__GNUC__) && defined(__VSX__)
      asm("" : "+wa"(a));
#elif defined(__GNUC__) && defined(__arm__) && defined(__ARM_FP)
      if constexpr ((__ARM_FP & sizeof(T)) == 0) {  // the FPU lacks this type
        asm("" : "+r"(a));
      } else if constexpr (sizeof(T) == 4) {
        asm("" : "+t"(a));
      } else {
        asm("" : "+w"(a));
      }
#elif defined(__GNUC__)
      asm("" : "+m"(a));
#endif
    }
  }
};

}  // namespace descent::detail
