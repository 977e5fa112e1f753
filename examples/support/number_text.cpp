#include "support/number_text.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <system_error>

namespace support {

std::optional<double> number_in(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (end == text.c_str() || std::string_view(end).find_first_not_of(" \t") != std::string::npos)
    return std::nullopt;
  return number;
}

std::optional<std::string> whole_number_in(const std::string& text) {
  // A seed may have more digits than a double holds.
  std::uint64_t digits = 0;
  const char* const end = text.data() + text.size();
  const auto read = std::from_chars(text.data(), end, digits);
  if (read.ec == std::errc() && read.ptr == end) return std::to_string(digits);

  constexpr double largest_exact = 0x1p53;
  const std::optional<double> number = number_in(text);
  if (!number || *number != std::floor(*number) || std::abs(*number) > largest_exact)
    return std::nullopt;
  return std::to_string(static_cast<std::int64_t>(*number));
}

std::string number_text(double number) {
  std::string text = fmt::format("{:g}", number);
  const std::size_t e = text.find('e');
  if (e == std::string::npos) return text;
  return fmt::format("{}e{}", text.substr(0, e), std::stoi(text.substr(e + 1)));
}

}  // namespace support
