#pragma once

#include <iosfwd>
#include <string>

#include "descent/support/compiler.hpp"

// On bare metal, <iostream> would link its streams and their locales into every program.
#ifdef DESCENT_OPERATING_SYSTEM
#include <iostream>
#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif
#endif

namespace descent::detail {

#ifdef _WIN32
/// A Windows console may print escape sequences as text, so this fills one line of 80 columns.
inline std::string overwriting_line(std::string text) {
  text.resize(79, ' ');
  return '\r' + text;
}
#else
/// Wrapping is off while the text is drawn: a wrapped line would scroll on every redraw.
inline std::string overwriting_line(const std::string& text) {
  return "\x1b[?7l\r" + text + "\x1b[K\x1b[?7h";
}
#endif

inline bool is_terminal([[maybe_unused]] const std::ostream& out) {
#ifdef DESCENT_OPERATING_SYSTEM
  if (&out != &std::cout && &out != &std::cerr && &out != &std::clog) return false;
  const int file = &out == &std::cout ? 1 : 2;
#ifdef _WIN32
  return _isatty(file) != 0;
#else
  return ::isatty(file) != 0;
#endif
#else
  return false;
#endif
}

}  // namespace descent::detail
