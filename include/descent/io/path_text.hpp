#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "descent/support/errors.hpp"

namespace descent::detail {

/// A path for a message, in UTF-8. MSVC's path.string() throws on letters outside the code page.
inline std::string quoted(const std::filesystem::path& path) {
  const auto text = path.u8string();
  return join(
      {"\"", std::string_view(reinterpret_cast<const char*>(text.data()), text.size()), "\""});
}

}  // namespace descent::detail
