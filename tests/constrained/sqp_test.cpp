// SQP at its defaults on the small problems of the corpus: its verdicts, and what they cost.

#include <cmath>
#include <descent/sparse.hpp>
#include <descent/sqp.hpp>

#include "constrained/solve.hpp"
#include "support/catch.hpp"

namespace constrained::sqp_test {
namespace {

struct Score {
  double runs = 0;
  double confirmed = 0;
  double log_evaluations = 0;
};

/// Checks that no verdict is false.
template <class Jacobian>
Score score(Half half, std::size_t most_variables) {
  Score total;
  for (const Problem& problem : problems(half, most_variables)) {
    Evaluations at(problem);
    const auto result = solve<Jacobian>(descent::SQP<Eigen::VectorXd>(), at);
    const Numbers x(result.x.begin(), result.x.end());
    const bool says_infeasible = result.stop == descent::Stop::infeasible;
    CAPTURE(problem.name, result);
    if (result.converged()) CHECK(is_solution(problem, x));
    if (says_infeasible) CHECK(is_locally_infeasible(problem, x));
    ++total.runs;
    total.confirmed +=
        (problem.kind == Kind::infeasible ? says_infeasible : result.converged()) ? 1 : 0;
    total.log_evaluations += std::log(static_cast<double>(result.evaluations));
  }
  return total;
}

TEST_CASE("SQP finds and confirms the known answers of the constrained corpus") {
  const Score dense = score<Eigen::MatrixXd>(GENERATE(Half::tuning, Half::reported), 30);
  CHECK(dense.confirmed >= 0.97 * dense.runs);
  // A run is deterministic, but its path depends on the last bit of the system's exp and sin.
  CHECK(std::exp(dense.log_evaluations / dense.runs) <= 20);
}

TEST_CASE("So it does with sparse Jacobians") {
  const Score sparse = score<Eigen::SparseMatrix<double>>(Half::tuning, 30);
  CHECK(sparse.confirmed >= 0.97 * sparse.runs);
}

}  // namespace
}  // namespace constrained::sqp_test
