#pragma once

// Everything that depends on the compiler rather than on the language.

// Without optimization, forced inlining would only slow the build.
#if defined(__GNUC__) && defined(__OPTIMIZE_SIZE__) && !defined(__x86_64__)
#define DESCENT_INLINE inline
#define DESCENT_INLINE_LAMBDA
#define DESCENT_FLATTEN
#define DESCENT_NOINLINE __attribute__((noinline))
#define DESCENT_COLD __attribute__((cold, noinline))
#elif defined(__GNUC__) && defined(__OPTIMIZE__)
/// Inlines a function into the kernel, so that it is compiled for the kernel's instruction set.
#define DESCENT_INLINE __attribute__((always_inline)) inline
#define DESCENT_INLINE_LAMBDA __attribute__((always_inline))
#define DESCENT_FLATTEN __attribute__((flatten))
#define DESCENT_NOINLINE __attribute__((noinline))
#define DESCENT_COLD __attribute__((cold, noinline))
#else
#define DESCENT_INLINE inline
#define DESCENT_INLINE_LAMBDA
#define DESCENT_FLATTEN
#define DESCENT_NOINLINE
#define DESCENT_COLD
#endif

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
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__NVCC__)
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

// Bare metal has no files and no terminal, and without threads no thread-local storage to link to.
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32) || defined(__HAIKU__)
#define DESCENT_OPERATING_SYSTEM
#endif
#if defined(DESCENT_OPERATING_SYSTEM) || defined(__STDCPP_THREADS__)
#define DESCENT_THREAD_LOCAL thread_local
#else
#define DESCENT_THREAD_LOCAL
#endif
