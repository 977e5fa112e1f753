// Random least-squares problems with a planted answer, which is their only local minimum.
#pragma once

#include <cstdint>

#include "contract/problem.hpp"

namespace contract {

enum class Family { linear, cubic, valley };

enum class Condition {
  plain,
  mixed_units,
  offset_x,
  offset_f,     ///< one residual is a large constant
  offset_data,  ///< the model and the data share a large constant
  rounded_to_float,
  rounded_to_8_digits
};

struct Recipe {
  Family family;
  Condition condition;
  bool is_bounded;
  bool is_constrained;
  std::uint64_t seed;
};

template <class V>
struct Planted {
  Problem<V> problem;
  V answer;
  V unit;

  /// In the unit of each variable.
  [[nodiscard]] double distance(const V& x) const {
    return static_cast<double>((x - answer).cwiseQuotient(unit).cwiseAbs().maxCoeff());
  }
};

/// For VectorXd, VectorXf and Vector4d.
template <class V>
Planted<V> plant(const Recipe& recipe);

}  // namespace contract
