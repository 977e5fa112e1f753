#include "support/quoting.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

namespace support {
namespace {

bool is_one_of(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

// Replaces each of the `special` letters by the format `escape` of its code.
std::string escaped(std::string_view text, std::string_view special, std::string_view escape) {
  std::string result;
  for (const char letter : text) {
    result += is_one_of(letter, special) ? fmt::format(fmt::runtime(escape), int{letter})
                                         : std::string{letter};
  }
  return result;
}

}  // namespace

// Before it parses a line, gnuplot runs `commands` and expands @macros. Octal escapes come later.
std::string gnuplot_string(std::string_view text) {
  return '"' + escaped(text, "\"'`@#\\\n\r", "\\{:03o}") + '"';
}

// A spreadsheet runs a field that starts like a formula, even in quotes, unless an apostrophe
// leads.
std::string csv_field(std::string_view text) {
  const bool like_formula = !text.empty() && is_one_of(text.front(), "=+-@\t\r");
  return (like_formula ? "\"'" : "\"") + escaped(text, "\"", "\"\"") + '"';
}

std::string html_text(std::string_view text) { return escaped(text, "&<>\"'", "&#{};"); }

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || is_one_of(letter, "-_.,/:=+");
  };
  if (!text.empty() && std::all_of(text.begin(), text.end(), is_plain)) return std::string(text);
  return '\'' + escaped(text, "'", "'\\''") + '\'';
}

}  // namespace support
