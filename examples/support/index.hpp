// Lists pictures in the HTML file that the environment variable DESCENT_DEMO_INDEX names, if any.
#pragma once

#include <string>
#include <vector>

namespace support {

// What this program shows, and the words of the command that started it.
void set_index_entry(const std::string& description, const std::vector<std::string>& command);

void add_to_index(const std::string& picture, const std::string& title);

}  // namespace support
