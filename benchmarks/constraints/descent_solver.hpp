#pragma once

#include <ctime>
#include <sstream>

#include "constrained/solve.hpp"
#include "solver.hpp"

/// `TimeLimit` in CPU time, so that the load on the machine does not change a verdict.
struct CpuLimit {
  double seconds;
  std::clock_t start = std::clock();

  [[nodiscard]] descent::Control on_evaluation() const {
    const bool is_over = static_cast<double>(std::clock() - start) > seconds * CLOCKS_PER_SEC;
    return is_over ? descent::Control::stop : descent::Control::proceed;
  }
  descent::Control operator()(const descent::Iterate<Eigen::VectorXd>& /*at*/) const {
    return on_evaluation();
  }
  static descent::Stop stop_reason() { return descent::Stop::time_limit; }
};

template <class Jacobian, class Minimizer>
const char* solve_with(Minimizer minimizer, constrained::Evaluations& at, double* x,
                       double most_seconds) {
  const auto result = constrained::solve<Jacobian>(minimizer, at, CpuLimit{most_seconds});
  Eigen::VectorXd::Map(x, result.x.size()) = result.x;
  std::ostringstream out;
  out << result.stop << ' ' << result;
  static std::string text;
  text = out.str();
  return text.c_str();
}
