#pragma once

#include <cerrno>
#include <concepts>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "descent/io/path_text.hpp"
#include "descent/support/errors.hpp"

namespace descent::detail {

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
