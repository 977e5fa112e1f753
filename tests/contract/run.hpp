// Runs any solver on a problem, and records what the user's function saw.
#pragma once

#include <cstdint>
#include <descent/descent.hpp>
#include <descent/sparse.hpp>
#include <type_traits>

#include "contract/problem.hpp"

namespace contract {

enum class Solver {
  lbfgs,
  fixed_rate,
  automatic_descent,
  automatic_nesterov,
  least_squares,
  constrained_lbfgs,
  constrained_rule,
  sqp,
  sparse_least_squares
};

enum class Source { by_hand, autodiff, differences };

constexpr bool is_constrained(Solver solver) {
  return solver == Solver::constrained_lbfgs || solver == Solver::constrained_rule ||
         solver == Solver::sqp;
}

/// The default 10,000 iterations by central differences in 7 variables take 150,000 calls. Searches
/// for a feasible point add to that.
constexpr std::int64_t most_calls = 1'000'000;

struct Limits {
  std::int64_t iterations = descent::MinimizeOptions<VectorXd>{}.max_iterations;
  std::int64_t evaluations = descent::MinimizeOptions<VectorXd>{}.max_evaluations;
  std::int64_t calls = most_calls;  ///< the call after these throws Interrupted
};

/// It has no base class, so no handler for std::exception can take it for the library's own.
struct Interrupted {};

template <class V>
struct Run {
  descent::Result<V> result;
  std::int64_t calls = 0;  ///< of the objective or the residuals
  std::int64_t constraint_calls = 0;
  std::int64_t calls_outside = 0;  ///< of either, outside the bounds
  bool threw = false;              ///< the user's function threw
  bool caught = false;             ///< the caller of the solver received that exception
};

/// The user's function: it counts its calls and checks the bounds.
template <class V>
struct Counted {
  const Problem<V>* problem;
  const Function<V>* function;
  Run<V>* run;
  std::int64_t* calls;
  std::int64_t limit;

  template <class X, class S = typename X::Scalar>
  Eigen::VectorX<S> operator()(const X& x) const {
    V point(problem->start);
    for (Index i = 0; i < point.size(); ++i) point[i] = descent::value_of(x[i]);
    record(point);
    if constexpr (std::is_same_v<X, V>) {
      return function->plain(x);
    } else if constexpr (std::is_same_v<X, descent::DualParameters<V>>) {
      return function->active(x);
    } else {
      return by_chain_rule(x, point);
    }
  }

 private:
  using T = typename V::Scalar;

  void record(const V& x) const {
    if (++*calls > limit) {
      run->threw = true;
      throw Interrupted{};
    }
    if (!problem->contains(x)) ++run->calls_outside;
  }

  /// The scalar with which `autodiff` takes a Jacobian has no public name for a std::function.
  template <class X, class S = typename X::Scalar>
  [[nodiscard]] Eigen::VectorX<S> by_chain_rule(const X& x, const V& point) const {
    Eigen::VectorX<T> values;
    Eigen::MatrixX<T> jacobian;
    function->linearize(point, values, jacobian);
    T slope = 0;
    const auto change = descent::differentiable([](T) { return T(0); }, [&](T) { return slope; });
    Eigen::VectorX<S> r(values.size());
    for (Index i = 0; i < r.size(); ++i) {
      r[i] = values[i];
      for (Index j = 0; j < x.size(); ++j) {
        slope = jacobian(i, j);
        if (slope != 0) r[i] += change(x[j]);
      }
    }
    return r;
  }
};

template <class V>
struct CountedSum {
  Counted<V> terms;

  template <class X>
  auto operator()(const X& x) const {
    return terms.problem->sum(terms(x));
  }
};

template <class V, class T = typename V::Scalar>
struct WithJacobian {
  Counted<V> values;

  void operator()(const V& x, Eigen::VectorX<T>& r, Eigen::MatrixX<T>& jacobian) const {
    r = values(x);
    jacobian = values.function->jacobian(x);
  }
};

/// Its pattern changes wherever a derivative is 0.
template <class V, class T = typename V::Scalar>
struct WithSparseJacobian {
  Counted<V> values;

  void operator()(const V& x, Eigen::VectorX<T>& r, Eigen::SparseMatrix<T>& jacobian) const {
    r = values(x);
    jacobian = values.function->jacobian(x).sparseView();
  }
};

template <class V, class T = typename V::Scalar>
struct WithGradient {
  Counted<V> terms;

  T operator()(const V& x, V& g) const {
    const Eigen::VectorX<T> r = terms(x);
    const Eigen::MatrixX<T> jacobian = terms.function->jacobian(x);
    for (Index i = 0; i < r.size(); ++i) {
      const T weight = terms.problem->is_squared ? 2 * r[i] : 1;
      for (Index j = 0; j < x.size(); ++j) g[j] += weight * jacobian(i, j);
    }
    return terms.problem->sum(r);
  }
};

/// The rules share one type, so that each solver is instantiated once for all of them.
template <class V>
descent::AnyOptimizer<V> rule_for(Solver solver) {
  if (solver == Solver::automatic_descent) {
    return descent::GradientDescent<V>({.learning_rate = descent::automatic});
  }
  if (solver == Solver::automatic_nesterov) {
    return descent::Nesterov<V>({.learning_rate = descent::automatic});
  }
  // Stable for curvatures up to 30. Those of the planted problems are from 2 to about 10.
  return descent::Nesterov<V>({.learning_rate = 0.05, .momentum = 0.5});
}

template <class V, class Vector>
descent::Result<V> fit_with(const Vector& residuals, const Problem<V>& problem,
                            const Limits& limits) {
  descent::LeastSquaresOptions<V> options{limits.iterations, limits.evaluations,
                                          problem.gradient_tolerance};
  if (problem.is_bounded) options.bounds = {problem.lower, problem.upper};
  return descent::least_squares(residuals, problem.start, options);
}

template <class V, class Objective, class Vector>
descent::Result<V> dispatch(Solver solver, const Problem<V>& problem, const Limits& limits,
                            const Objective& f, const Vector& residuals,
                            const Vector& constraints) {
  descent::MinimizeOptions<V> options{limits.iterations, limits.evaluations,
                                      problem.gradient_tolerance};
  if (problem.is_bounded) options.bounds = {problem.lower, problem.upper};
  if (solver == Solver::least_squares) return fit_with(residuals, problem, limits);
  const auto minimize = [&](const auto& objective) -> descent::Result<V> {
    if (solver == Solver::lbfgs || solver == Solver::constrained_lbfgs) {
      return descent::minimize(descent::LBFGS<V>(), objective, problem.start, options);
    }
    return descent::minimize(rule_for<V>(solver), objective, problem.start, options);
  };
  // Constraints are left out at a fixed size, where they would add much compile time.
  if constexpr (V::SizeAtCompileTime == Eigen::Dynamic) {
    if (is_constrained(solver)) {
      const auto constrained =
          descent::subject_to(f, descent::constraint::between(constraints, problem.constraint_lower,
                                                              problem.constraint_upper));
      if (solver != Solver::sqp) return minimize(constrained);
      return descent::minimize(descent::SQP<V>(), constrained, problem.start, options);
    }
  }
  return minimize(f);
}

template <class V>
Run<V> solve(Solver solver, Source source, const Problem<V>& problem, const Limits& limits = {}) {
  Run<V> run;
  const Counted<V> r{&problem, &problem.terms, &run, &run.calls, limits.calls};
  const Counted<V> c{&problem, &problem.constraints, &run, &run.constraint_calls, most_calls};
  const auto with = [&](const auto& f, const auto& residuals, const auto& constraints) {
    run.result = dispatch(solver, problem, limits, f, residuals, constraints);
  };
  using descent::autodiff;
  using descent::finite_difference;
  try {
    if (solver == Solver::sparse_least_squares) {
      // A fixed size would only add compile time.
      if constexpr (V::SizeAtCompileTime == Eigen::Dynamic) {
        run.result = source == Source::by_hand
                         ? fit_with(WithSparseJacobian<V>{r}, problem, limits)
                         : fit_with(descent::sparse_autodiff(r), problem, limits);
      }
    } else if (source == Source::by_hand) {
      with(WithGradient<V>{r}, WithJacobian<V>{r}, WithJacobian<V>{c});
    } else if (source == Source::autodiff) {
      with(autodiff(CountedSum<V>{r}), autodiff(r), autodiff(c));
    } else {
      with(finite_difference(CountedSum<V>{r}), finite_difference(r), finite_difference(c));
    }
  } catch (const Interrupted&) {
    run.caught = true;
  }
  return run;
}

}  // namespace contract
