// Test problems for minimizers, and an independent check of where a run ends.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "corpus/formula.hpp"

namespace corpus {

using Numbers = std::vector<double>;

struct Problem {
  std::string name;
  Formula formula;
  Numbers start;
  Numbers lower{};  ///< empty without bounds
  Numbers upper{};
};

/// Constants are chosen on the tuning half. Published figures come from the reported half.
enum class Half : std::uint8_t { tuning, reported };

/// Every other problem, in the order of their definitions.
const std::vector<Problem>& problems(Half half);

enum class Variant : std::uint8_t {
  plain,
  scaled,     ///< f times 1e-6 or 1e6
  units,      ///< each variable in a unit of its own, from 1e-8 to 1e8
  offset,     ///< 1000 added to f, and 100 times its size to each variable
  symmetric,  ///< every variable starts at the same value
  boxed,      ///< every other variable stays within half its size of the start
};

inline constexpr std::array variants{Variant::plain,  Variant::scaled,    Variant::units,
                                     Variant::offset, Variant::symmetric, Variant::boxed};

std::string_view to_string(Variant variant);

/// A problem as a minimizer sees it: factor f((x - origin) / unit) + constant.
struct Instance {
  Instance(const Problem& source, Variant kind);

  /// T is float or double.
  template <class T>
  T evaluate(const T* x, T* gradient) const;

  /// Whether x is a local minimum, to the accuracy that a scalar type with this epsilon allows.
  /// It is decided in long double, by Newton's method on the problem in its own variables.
  [[nodiscard]] bool is_minimum(const Numbers& x, double epsilon) const;

  const Problem* problem;
  Variant variant;
  std::string name;
  Numbers start;
  Numbers lower;  ///< empty without bounds
  Numbers upper;
  Numbers origin;
  Numbers unit;
  double factor = 1;
  double constant = 0;
};

/// Each problem of the half in each variant whose start has a finite value and gradient.
std::vector<Instance> instances(Half half);

}  // namespace corpus
