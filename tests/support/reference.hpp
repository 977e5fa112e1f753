#pragma once

#include <fstream>
#include <iterator>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

namespace support {

/// The numbers that follow `key` in reference/values.txt, which PyTorch and Optax computed.
inline const std::vector<double>& reference(std::string_view key) {
  static const auto table = [] {
    std::map<std::string, std::vector<double>> rows;
    std::ifstream file(DESCENT_SOURCE_DIR "/tests/reference/values.txt");
    for (std::string line, name; std::getline(file, line);) {
      std::istringstream words(line);
      words >> name;
      std::copy(std::istream_iterator<double>(words), {}, std::back_inserter(rows[name]));
    }
    return rows;
  }();
  return table.at(std::string(key));
}

}  // namespace support
