#pragma once

#include <iostream>
#include <string>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace descent::detail {

#ifdef _WIN32
inline bool is_terminal(int file) { return _isatty(file) != 0; }

/// A Windows console may print escape sequences as text, so this fills one line of 80 columns.
inline std::string overwriting_line(std::string text) {
  text.resize(79, ' ');
  return '\r' + text;
}
#else
inline bool is_terminal(int file) { return ::isatty(file) != 0; }

/// Wrapping is off while the text is drawn: a wrapped line would scroll on every redraw.
inline std::string overwriting_line(const std::string& text) {
  return "\x1b[?7l\r" + text + "\x1b[K\x1b[?7h";
}
#endif

inline bool is_terminal(const std::ostream& out) {
  if (&out == &std::cout) return is_terminal(1);
  return (&out == &std::cerr || &out == &std::clog) && is_terminal(2);
}

}  // namespace descent::detail
