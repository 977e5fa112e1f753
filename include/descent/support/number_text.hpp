#pragma once

#include <array>
#include <charconv>
#include <string>

#include "descent/support/scalars.hpp"

namespace descent::detail {

/// Appends the shortest text that reads back as the same number, in any locale.
template <Number N>
void append(std::string& text, N number) {
  std::array<char, 48> digits{};  // a long double of 128 bits takes 44
  text.append(digits.data(),
              std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
}

}  // namespace descent::detail
