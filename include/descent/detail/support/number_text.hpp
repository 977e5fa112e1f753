#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <string>

#include "descent/detail/support/real.hpp"

namespace descent::detail {

// Apple's libc++ has std::to_chars for floating point from macOS 13.3 and iOS 16.3 on.
#if (defined(__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__) &&  \
     __ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__ < 130300) || \
    (defined(__ENVIRONMENT_IPHONE_OS_VERSION_MIN_REQUIRED__) && \
     __ENVIRONMENT_IPHONE_OS_VERSION_MIN_REQUIRED__ < 160300)
inline constexpr bool has_floating_to_chars = false;
#else
inline constexpr bool has_floating_to_chars = true;
#endif

template <Real T>
T parse_as(const char* text) {
  if constexpr (std::same_as<T, float>) {
    return std::strtof(text, nullptr);
  } else if constexpr (std::same_as<T, double>) {
    return std::strtod(text, nullptr);
  } else {
    return std::strtold(text, nullptr);
  }
}

/// What std::to_chars writes, for systems that lack it. At a few powers of two it is a digit
/// longer.
template <Real T>
std::string text_by_printf(T number) {
  std::array<char, 64> buffer{};
  const auto print = [&](const char* format, int precision) {
    std::snprintf(buffer.data(), buffer.size(), format, precision,
                  static_cast<long double>(number));
    return std::string(buffer.data());
  };
  if (!is_finite(number)) return print("%.*Lf", 0);

  int precision = 0;
  std::string scientific = print("%.*Le", precision);
  while (parse_as<T>(scientific.c_str()) != number &&
         precision + 1 < std::numeric_limits<T>::max_digits10) {
    scientific = print("%.*Le", ++precision);
  }
  const int decimals = precision - std::stoi(scientific.substr(scientific.find('e') + 1));
  const std::string fixed = print("%.*Lf", decimals > 0 ? decimals : 0);
  std::string text = fixed.size() <= scientific.size() ? fixed : scientific;
  // The locale chose the decimal point, which may have several bytes.
  if (const auto point = text.find_first_not_of("0123456789+-e"); point != std::string::npos) {
    text.replace(point, text.find_first_of("0123456789", point) - point, 1, '.');
  }
  return text;
}

/// Appends the shortest text that reads back as the same number, in any locale.
template <Number N>
void append(std::string& text, N number) {
  if constexpr (Real<N> && !has_floating_to_chars) {
    text += text_by_printf(number);
  } else {
    std::array<char, 48> digits{};
    text.append(digits.data(),
                std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
  }
}

}  // namespace descent::detail
