#pragma once

// What the target has, as the compiler tells it. A user defines none of these macros.

// Bare metal has no files and no terminal.
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32) || defined(__HAIKU__)
#define DESCENT_OPERATING_SYSTEM
#endif

// Without -pthread, Emscripten's libc++ claims threads but cannot start one.
#if defined(__STDCPP_THREADS__) && (!defined(__EMSCRIPTEN__) || defined(__EMSCRIPTEN_PTHREADS__))
#define DESCENT_THREADS
#endif

// With neither, there is no thread-local storage to link to.
#if defined(DESCENT_OPERATING_SYSTEM) || defined(DESCENT_THREADS)
#define DESCENT_THREAD_LOCAL thread_local
#else
#define DESCENT_THREAD_LOCAL
#endif

// Bare metal at -Os leaves out the code that exists only for speed. Results stay the same.
#if defined(__OPTIMIZE_SIZE__) && !defined(DESCENT_OPERATING_SYSTEM) && !defined(__x86_64__)
#define DESCENT_SMALL_CODE
#elif defined(__OPTIMIZE__)
#define DESCENT_FAST_CODE
#endif

namespace descent::detail {

#ifdef DESCENT_OPERATING_SYSTEM
constexpr bool has_operating_system = true;
#else
constexpr bool has_operating_system = false;
#endif

#ifdef DESCENT_SMALL_CODE
constexpr bool small_code = true;
#else
constexpr bool small_code = false;
#endif

}  // namespace descent::detail
