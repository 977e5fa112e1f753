#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string_view>
#include <utility>

#include "descent/core/parameters.hpp"

namespace descent {

/// What an end of a profile interval is.
enum class ProfileEnd : std::uint8_t {
  crossing,       ///< the profile crosses its threshold there
  bound,          ///< the parameter's bound, or its value if it is fixed
  open,           ///< infinite: the profile levels off below the threshold
  failed,         ///< NaN: the refits did not find it
  lower_minimum,  ///< NaN: a refit ended lower than the fit
};

constexpr std::string_view to_string(ProfileEnd end) {
  constexpr std::array names{"crossing", "bound", "open", "failed", "lower_minimum"};
  return names[static_cast<std::size_t>(end)];
}

inline std::ostream& operator<<(std::ostream& out, ProfileEnd end) { return out << to_string(end); }

/// What `profile_interval` returns. `auto [lower, upper]` takes its ends.
template <Parameter V>
struct ProfileInterval {
  ScalarOf<V> lower = 0;
  ScalarOf<V> upper = 0;
  ProfileEnd lower_end = ProfileEnd::failed;
  ProfileEnd upper_end = ProfileEnd::failed;
  V x = detail::blank<V>();   ///< the minimum, or after `lower_minimum` the point to start from
  std::int64_t refits = 0;    ///< with the parameter held
  std::string_view advice{};  ///< why an end is NaN; it stays valid for good

  template <std::size_t I>
  [[nodiscard]] ScalarOf<V> get() const {
    return I == 0 ? lower : upper;
  }

  friend std::ostream& operator<<(std::ostream& out, const ProfileInterval& interval) {
    const auto note = [](ProfileEnd end) { return end == ProfileEnd::bound ? " (a bound)" : ""; };
    return out << '[' << interval.lower << note(interval.lower_end) << ", " << interval.upper
               << note(interval.upper_end) << ']' << (interval.advice.empty() ? "" : " ")
               << interval.advice;
  }
};

}  // namespace descent

// NOLINTBEGIN(bugprone-std-namespace-modification): the standard asks for these, for bindings
template <descent::Parameter V>
struct std::tuple_size<descent::ProfileInterval<V>> : std::integral_constant<std::size_t, 2> {};

template <std::size_t I, descent::Parameter V>
struct std::tuple_element<I, descent::ProfileInterval<V>> {
  using type = descent::ScalarOf<V>;  // NOLINT(readability-identifier-naming)
};
// NOLINTEND(bugprone-std-namespace-modification)
