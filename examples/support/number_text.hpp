// Numbers as people type and read them.
#pragma once

#include <optional>
#include <string>

namespace support {

// Nothing unless the whole text is one number.
std::optional<double> number_in(const std::string& text);

// The plain digits of a whole number such as 010 or 1e3. Nothing for any other text.
std::optional<std::string> whole_number_in(const std::string& text);

// Up to six digits, with 1e-6 in place of 1e-06.
std::string number_text(double number);

}  // namespace support
