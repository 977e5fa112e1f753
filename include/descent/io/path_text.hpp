#pragma once

#include <filesystem>
#include <string>

namespace descent::detail {

/// A path for a message, in UTF-8. MSVC's path.string() throws on letters outside the code page.
inline std::string quoted(const std::filesystem::path& path) {
  const auto text = path.u8string();
  return '"' + std::string(text.begin(), text.end()) + '"';
}

}  // namespace descent::detail
