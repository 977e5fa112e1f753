#pragma once

#include <cstdint>

#include "descent/solvers/constraints/rows.hpp"

namespace descent::detail {

/// The least g'd + d'Hd / 2, with limits on d and on J d. A KktSystem holds H. The limits on d are
/// finite and hold strictly. Those on J d are elastic: a row may miss them, at a price for each
/// unit, so there is always a solution.
///
/// Limit k is that of variable k, or else of row k - size.
template <Real W>
struct QuadraticProgram {
  Array<W> gradient;
  CompressedRows<W> jacobian;
  Array<W> lower;
  Array<W> upper;
  Array<W> prices;  ///< of each row. Its multiplier is at most that.

  [[nodiscard]] Index size() const { return gradient.size(); }
  [[nodiscard]] Index limits() const { return lower.size(); }
  [[nodiscard]] bool is_equality(Index k) const { return lower[k] == upper[k]; }
  [[nodiscard]] W price(Index k) const { return prices[k - size()]; }
  /// What limit k applies to.
  [[nodiscard]] W value(Index k, const W* d) const {
    return k < size() ? d[k] : jacobian.dot(k - size(), d);
  }
  [[nodiscard]] W violation(Index k, W at) const {
    return (std::max)({lower[k] - at, at - upper[k], W{0}});
  }
};

/// Where a variable or a row stands to its limits.
enum class Activity : std::uint8_t { inactive, at_lower, at_upper, below, above };

constexpr bool is_at_limit(Activity a) {
  return a == Activity::at_lower || a == Activity::at_upper;
}
constexpr bool is_violated(Activity a) { return a == Activity::below || a == Activity::above; }
/// The sign of the multiplier.
constexpr int sign_of(Activity a) {
  return a == Activity::inactive ? 0 : a == Activity::at_lower || a == Activity::below ? 1 : -1;
}

template <Real W>
struct QpSolution {
  /// The step d, and then the multipliers y of the rows: g + H d = J'y off the bounds.
  Array<W> unknowns;
  Array<Activity> activity;  ///< of each limit

  [[nodiscard]] const W* step() const { return unknowns.data(); }
};

}  // namespace descent::detail
