#pragma once

#include <stdexcept>
#include <string>

#include "support/catch.hpp"

namespace support {

/// The message of the Error that `work` throws.
template <class Error = std::invalid_argument, class Work>
std::string error_from(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace support

/// Checks that the statement throws std::invalid_argument, with `text` in its message.
#define CHECK_REJECTED(text, ...) \
  CHECK_THAT(support::error_from([&] { static_cast<void>(__VA_ARGS__); }), ContainsSubstring(text))
