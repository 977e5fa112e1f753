#pragma once

#include <initializer_list>

namespace descent::detail {

struct Nothing {
  explicit Nothing() = delete;
};

/// The best match for `{}`, which would otherwise fit a class's options and its copy equally well.
using EmptyBraces = std::initializer_list<Nothing>;

}  // namespace descent::detail
