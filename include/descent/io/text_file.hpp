#pragma once

#include <cerrno>
#include <concepts>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

#include "descent/support/errors.hpp"

namespace descent::detail {

/// A path for a message, in UTF-8. MSVC's path.string() throws on letters outside the code page.
inline std::string quoted(const std::filesystem::path& path) {
  const auto text = path.u8string();
  return join(
      {"\"", std::string_view(reinterpret_cast<const char*>(text.data()), text.size()), "\""});
}

/// Throws std::system_error if the file cannot be written.
void write_text_file(const std::filesystem::path& path,
                     const std::invocable<std::ostream&> auto& write) {
  std::ofstream file(path);
  if (file) write(file);
  if (file) file.close();
  if (!file)
    raise(
        std::system_error(errno, std::generic_category(), "descent: cannot write " + quoted(path)));
}

}  // namespace descent::detail
