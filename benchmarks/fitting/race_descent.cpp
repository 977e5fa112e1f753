#include <descent/least_squares.hpp>

#include "race.hpp"

namespace fitting {
namespace {

template <int Size, int Rows>
Numbers fit(const Peaks& problem, bool to_rounding) {
  using V = Eigen::Vector<double, Size>;
  const auto residuals = [&](const V& p, Eigen::Vector<double, Rows>& r,
                             Eigen::Matrix<double, Rows, Size>& jacobian) {
    r.resize(problem.rows);
    jacobian.resize(problem.rows, problem.size);
    problem.evaluate(p.data(), r.data(), jacobian.data());
  };
  descent::LeastSquaresOptions<V> options;
  if (to_rounding) options.gradient_tolerance = 0;
  const V start = V::Map(problem.start.data(), problem.size);
  const V x = descent::least_squares(residuals, start, options).x;
  return {x.begin(), x.end()};
}

}  // namespace

Numbers fit_descent(const Peaks& problem, bool to_rounding) {
  return problem.rows == fixed_rows ? fit<fixed_size, fixed_rows>(problem, to_rounding)
                                    : fit<Eigen::Dynamic, Eigen::Dynamic>(problem, to_rounding);
}

}  // namespace fitting
