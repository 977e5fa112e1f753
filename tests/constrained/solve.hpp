// A problem of the corpus as a user would hand it to descent.
#pragma once

#include <descent/constraints.hpp>

#include "constrained/problem.hpp"

namespace constrained {

/// Runs `minimize` at its defaults, with the constraints' Jacobian in a matrix of the given type.
template <class Jacobian, class Minimizer, class... Callbacks>
auto solve(Minimizer&& minimizer, Evaluations& at, Callbacks&&... callbacks) {
  using Eigen::VectorXd;
  const Problem& problem = at.problem;
  const auto view = [](const Numbers& v) { return VectorXd::Map(v.data(), std::ssize(v)); };
  const Eigen::Index count = std::ssize(at.values) - 1;
  const std::vector<Entry>& pattern = problem.model.pattern();
  const auto f = [&](const VectorXd& x, VectorXd& g) {
    at.move_to(x.data());
    g.setZero();
    for (std::size_t k = 0; k < pattern.size() && pattern[k].row == 0; ++k) {
      g.data()[pattern[k].column] = at.slopes[k];
    }
    return at.values[0];
  };
  const auto c = [&](const VectorXd& x, VectorXd& values, Jacobian& jacobian) {
    at.move_to(x.data());
    values = view(at.values).tail(count);
    if (jacobian.rows() != count || jacobian.cols() != x.size()) jacobian.resize(count, x.size());
    if constexpr (std::same_as<Jacobian, Eigen::MatrixXd>) jacobian.setZero();
    for (std::size_t k = 0; k < pattern.size(); ++k) {
      const auto row = static_cast<Eigen::Index>(pattern[k].row) - 1;
      const auto column = static_cast<Eigen::Index>(pattern[k].column);
      if (row >= 0) jacobian.coeffRef(row, column) = at.slopes[k];
    }
  };
  return descent::minimize(
      minimizer,
      descent::subject_to(f, descent::constraint::between(c, view(problem.rows.lower).tail(count),
                                                          view(problem.rows.upper).tail(count))),
      view(problem.start),
      {.bounds = {view(problem.variables.lower), view(problem.variables.upper)}}, callbacks...);
}

}  // namespace constrained
