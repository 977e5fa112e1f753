// What the tests of constraints share.
#pragma once

#include <descent/descent.hpp>

#include "fitting/decay.hpp"

namespace fitting {

using Scalar = std::function<double(const VectorXd&, VectorXd&)>;

enum class Method : std::uint8_t { sqp, lbfgs, rule };

template <class Problem>
descent::ConstrainedResult<VectorXd> solve(Method method, const Problem& problem,
                                           const VectorXd& start,
                                           const descent::MinimizeOptions<VectorXd>& options = {}) {
  if (method == Method::rule) {
    descent::AnyOptimizer<VectorXd> optimizer("Nesterov", 0.02);
    return descent::minimize(optimizer, problem, start, options);
  }
  return method == Method::sqp
             ? descent::minimize(descent::SQP<VectorXd>(), problem, start, options)
             : descent::minimize(descent::LBFGS<VectorXd>(), problem, start, options);
}

inline Scalar linear(const VectorXd& slopes) {
  return [=](const VectorXd& x, VectorXd& g) { return (g = slopes).dot(x); };
}

/// The squared distance from a point.
inline Scalar distance_from(const VectorXd& centre) {
  return [=](const VectorXd& x, VectorXd& g) {
    g = 2 * (x - centre);
    return (x - centre).squaredNorm();
  };
}

}  // namespace fitting
