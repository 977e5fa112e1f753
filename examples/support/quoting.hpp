// Writes any text so that the program that reads it takes it as text, and not as code.
#pragma once

#include <string>
#include <string_view>

namespace support {

std::string gnuplot_string(std::string_view text);
std::string csv_field(std::string_view text);
std::string html_text(std::string_view text);
std::string shell_word(std::string_view text);

}  // namespace support
