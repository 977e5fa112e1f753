// What every run must satisfy.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "contract/run.hpp"
#include "support/catch.hpp"

namespace contract {

/// A set of enumerators.
template <class Enum>
class Set {
 public:
  template <class... Enums>
  constexpr Set(Enums... members) : bits_((0U | ... | bit(members))) {}

  constexpr void add(Set other) { bits_ |= other.bits_; }
  [[nodiscard]] constexpr bool has(Enum member) const { return (bits_ & bit(member)) != 0; }
  /// As a filter, the empty set accepts everything.
  [[nodiscard]] constexpr bool accepts(Enum member) const { return bits_ == 0 || has(member); }

 private:
  static constexpr unsigned bit(Enum member) { return 1U << static_cast<unsigned>(member); }

  unsigned bits_;
};

/// The ways in which a run can end wrongly. Only these may be waived.
enum class Failure {
  false_convergence,  ///< `converged` away from the answer
  false_alarm,        ///< at the answer, but not `converged`
  no_answer           ///< neither `converged` nor at the answer
};

inline std::string_view name_of(Solver solver) {
  constexpr std::array names{"lbfgs",
                             "fixed_rate",
                             "automatic_descent",
                             "automatic_nesterov",
                             "least_squares",
                             "constrained_lbfgs",
                             "constrained_rule",
                             "sqp",
                             "sparse_least_squares"};
  return names.at(static_cast<std::size_t>(solver));
}

inline std::string_view name_of(Source source) {
  return std::array{"by_hand", "autodiff", "differences"}.at(static_cast<std::size_t>(source));
}

inline std::string_view name_of(Failure failure) {
  constexpr std::array names{"false_convergence", "false_alarm", "no_answer"};
  return names.at(static_cast<std::size_t>(failure));
}

/// A bound on the rounding error of f at x.
template <class V>
double noise_at(const Problem<V>& problem, const V& x) {
  const VectorXd r = problem.terms.plain(x).template cast<double>();
  double noise = 0;
  for (const double term : r) {
    const double error =
        problem.resolution + (support::rounding<typename V::Scalar> * std::abs(term));
    noise += problem.is_squared ? error * ((2 * std::abs(term)) + error) : error;
  }
  return noise;
}

/// The clauses that are never waived.
template <class V>
void check_hard_clauses(const Problem<V>& problem, Source source, const Run<V>& run,
                        const Limits& limits = {}) {
  const descent::Result<V>& result = run.result;
  CHECK(run.calls_outside == 0);
  REQUIRE_FALSE(run.threw);  // the run ended by itself, within most_calls
  CHECK(result.iterations <= limits.iterations);
  CHECK(result.evaluations <= limits.evaluations);
  if (result.stop == descent::Stop::max_iterations) CHECK(result.iterations == limits.iterations);
  if (source == Source::by_hand) {
    // The search for a feasible point evaluates the constraints alone.
    CHECK(result.evaluations == std::max(run.calls, run.constraint_calls));
  }
  CHECK(problem.contains(result.x));
  const VectorXd terms = problem.terms.plain(result.x).template cast<double>();
  CHECK_THAT(result.value, WithinAbs(problem.sum(terms), noise_at(problem, result.x)));
}

/// Set DESCENT_TEST_KNOWN_FAILURES in the environment to see which waivers are still needed.
inline void check_verdict(bool converged, bool at_answer, Set<Failure> waived) {
  if (converged && at_answer) return;
  Failure failure = converged ? Failure::false_convergence : Failure::no_answer;
  if (at_answer) failure = Failure::false_alarm;
  if (!waived.has(failure) || std::getenv("DESCENT_TEST_KNOWN_FAILURES") != nullptr) {
    FAIL_CHECK(name_of(failure));
  }
}

}  // namespace contract
