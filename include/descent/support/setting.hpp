#pragma once

#include <cstdint>
#include <string_view>

#include "descent/support/errors.hpp"

namespace descent {

/// The values that an option may take.
struct Range {
  bool (*contains)(double);
  std::string_view description;
};

namespace range {
inline constexpr Range any{[](double v) { return detail::is_finite(v); }, "finite"};
inline constexpr Range non_negative{[](double v) { return detail::is_finite(v) && v >= 0; },
                                    "finite and at least 0"};
/// For a number that goes into float arithmetic and must leave room there.
inline constexpr Range moderate{[](double v) { return v >= 0 && v <= 1e20; }, "from 0 to 1e20"};
inline constexpr Range positive{[](double v) { return detail::is_finite(v) && v > 0; },
                                "finite and above 0"};
inline constexpr Range positive_or_infinite{[](double v) { return v > 0; }, "above 0"};
inline constexpr Range below_one{[](double v) { return v >= 0 && v < 1; },
                                 "at least 0 and below 1"};
inline constexpr Range up_to_one{[](double v) { return v >= 0 && v <= 1; }, "from 0 to 1"};
inline constexpr Range inside_unit{[](double v) { return v > 0 && v < 1; }, "above 0 and below 1"};
inline constexpr Range above_one{[](double v) { return detail::is_finite(v) && v > 1; },
                                 "finite and above 1"};
}  // namespace range

/// An option by name: what is validated on construction and compared on loading a checkpoint.
struct Setting {
  constexpr Setting(std::string_view option, double number, Range allowed_values)
      : name(option), value(number), allowed(allowed_values) {}
  constexpr Setting(std::string_view option, bool flag)
      : Setting(option, flag ? 1 : 0, range::any) {}

  std::string_view name;
  double value;
  Range allowed;
};

namespace detail {

[[noreturn]] DESCENT_COLD inline void reject_setting(std::string_view owner,
                                                     const Setting& setting) {
  reject({owner, ": ", setting.name, " is ", setting.value, ", but must be ",
          setting.allowed.description});
}

[[noreturn]] DESCENT_COLD inline void reject_count(std::string_view owner, std::string_view name,
                                                   std::int64_t count, std::int64_t minimum) {
  reject({owner, ": ", name, " is ", count, ", but must be at least ", minimum});
}

/// Returns the value, or rejects it in the name of `owner`.
inline double checked(std::string_view owner, const Setting& setting) {
  if (is_nan(setting.value) || !setting.allowed.contains(setting.value)) {
    reject_setting(owner, setting);
  }
  return setting.value;
}

inline std::int64_t at_least(std::string_view owner, std::string_view name, std::int64_t count,
                             std::int64_t minimum) {
  if (count < minimum) reject_count(owner, name, count, minimum);
  return count;
}

}  // namespace detail
}  // namespace descent
