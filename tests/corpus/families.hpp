// Seeded families of problems of any size, each built to invite one kind of wrong verdict.
#pragma once

#include <optional>

#include "corpus/corpus.hpp"

namespace corpus {

enum class Family : std::uint8_t {
  inflection,  ///< 3u⁴ - 4u³ + 1, approached from the far side of its inflection
  saddle,      ///< a weak double well, from a start that is symmetric in it
  buckling,    ///< a straight rod under a load that bends it
  corner,      ///< a quadratic that falls from a corner of its box, but along no edge
  quartic,     ///< minima without curvature
  redundant,   ///< fewer equations than variables, and valleys that bend
  hinge,       ///< squared hinges that can all be met, above a constant
  tail,        ///< a variable that gains less and less, without end
  separable,   ///< logistic regression in which one direction separates some samples
  logistic,    ///< sparse logistic regression with a ridge
  sheet,       ///< an elastic sheet under a load
  valley,      ///< a valley along no axis, whose floor falls like an exponential
  softmax,     ///< three classes that planes separate, so that f falls until it rounds to 0
  limit,       ///< a curve fitted to a straight line, which it approaches only at infinity
};

inline constexpr std::array families{
    Family::inflection, Family::saddle, Family::buckling, Family::corner,    Family::quartic,
    Family::redundant,  Family::hinge,  Family::tail,     Family::separable, Family::logistic,
    Family::sheet,      Family::valley, Family::softmax,  Family::limit};

struct Draw {
  Problem problem;
  /// Every minimum is below this value, and every other stationary point above it. Unset if there
  /// is no minimum.
  std::optional<double> ceiling{};
  std::vector<int> runaway{};  ///< variables that then run away, counted from 0; empty if open
};

/// `size` is at least 4. Even seeds belong to the tuning half, and odd ones to the reported half.
Draw draw(Family family, int size, unsigned seed);

}  // namespace corpus
