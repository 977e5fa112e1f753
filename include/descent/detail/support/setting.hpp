#pragma once

#include <cstdint>
#include <string_view>

#include "descent/detail/support/errors.hpp"
#include "descent/detail/support/real.hpp"
#include "descent/setting.hpp"

namespace descent::detail {

/// Returns the value, or rejects it in the name of `owner`.
inline double checked(std::string_view owner, const Setting& setting) {
  if (is_nan(setting.value) || !setting.allowed.contains(setting.value)) {
    reject({owner, ": ", setting.name, " is ", setting.value, ", but must be ",
            setting.allowed.description});
  }
  return setting.value;
}

inline std::int64_t at_least(std::string_view owner, std::string_view name, std::int64_t count,
                             std::int64_t minimum) {
  if (count < minimum)
    reject({owner, ": ", name, " is ", count, ", but must be at least ", minimum});
  return count;
}

}  // namespace descent::detail
