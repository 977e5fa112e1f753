#pragma once

// Everything that depends on the compiler rather than on the language.

#include "descent/support/platform.hpp"

// Without optimization, forced inlining would only slow the build.
#if defined(__GNUC__) && defined(DESCENT_FAST_CODE)
/// Inlines a function into the kernel, so that it is compiled for the kernel's instruction set.
#define DESCENT_INLINE __attribute__((always_inline)) inline
#define DESCENT_INLINE_LAMBDA __attribute__((always_inline))
#define DESCENT_FLATTEN __attribute__((flatten))
#elif defined(DESCENT_SMALL_CODE)
#define DESCENT_INLINE inline
#define DESCENT_INLINE_LAMBDA __attribute__((always_inline))
#define DESCENT_FLATTEN
#else
#define DESCENT_INLINE inline
#define DESCENT_INLINE_LAMBDA
#define DESCENT_FLATTEN
#endif

#if defined(__GNUC__) && defined(__OPTIMIZE__)
#define DESCENT_NOINLINE __attribute__((noinline))
#define DESCENT_COLD __attribute__((cold, noinline))
#else
#define DESCENT_NOINLINE
#define DESCENT_COLD
#endif

/// DESCENT_INLINE for a function whose body is smaller than the call that -Os would make.
#ifdef DESCENT_SMALL_CODE
#define DESCENT_ALWAYS_INLINE __attribute__((always_inline)) inline
#else
#define DESCENT_ALWAYS_INLINE DESCENT_INLINE
#endif

/// Points to `count` numbers on the stack, which are not initialized and last until the function
/// returns. An array of the largest count would cost a small problem as much stack as a large one.
// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#ifdef __GNUC__
#define DESCENT_ON_STACK(T, count) \
  static_cast<T*>(__builtin_alloca(static_cast<std::size_t>(count) * sizeof(T)))
#else
#include <malloc.h>
#define DESCENT_ON_STACK(T, count) \
  static_cast<T*>(_alloca(static_cast<std::size_t>(count) * sizeof(T)))
#endif
// NOLINTEND(bugprone-macro-parentheses)

/// Makes a function or class a template. Otherwise every file that includes it would instantiate
/// the standard containers and algorithms that it uses.
#define DESCENT_ON_DEMAND template <class = void>

// GCC 12 does not flatten a call to a function that it has cloned.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__NVCC__)
#define DESCENT_NOCLONE __attribute__((noclone))
/// DESCENT_FLATTEN also inlines the calls in what it has inlined. With Clang it does not.
#define DESCENT_FLATTENS_DEEPLY
#else
#define DESCENT_NOCLONE
#endif

// A function that does nothing but this must be DESCENT_INLINE, or GCC drops the call.
#ifdef __GNUC__
#define DESCENT_PREFETCH(address) __builtin_prefetch(address)
#else
#define DESCENT_PREFETCH(address) Eigen::internal::prefetch(address)
#endif

// nvcc warns about this pragma.
#if defined(__GNUC__) && defined(DESCENT_FAST_CODE) && !defined(__NVCC__)
#define DESCENT_UNROLL _Pragma("GCC unroll 32")
#define DESCENT_UNROLL_BY_FOUR _Pragma("GCC unroll 4")
#else
#define DESCENT_UNROLL
#define DESCENT_UNROLL_BY_FOUR
#endif

// GCC cannot align the Windows stack for AVX (its bug 54412), so MinGW takes the portable path.
#if defined(__GNUC__) && defined(__x86_64__) && (defined(__clang__) || !defined(_WIN32))
#define DESCENT_X86_DISPATCH
#endif

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define DESCENT_EXCEPTIONS
#endif
