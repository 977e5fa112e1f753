#pragma once

#include <Eigen/Core>
#include <vector>

#include "descent/core/callback.hpp"
#include "descent/solvers/least_squares/vector_function.hpp"

namespace descent::detail {

/// The limit of a constraint: one number for every entry, or one for each.
class ConstraintLimit {
 public:
  template <Number N>
  ConstraintLimit(N all) : entries_(1, static_cast<double>(all)) {}
  template <DenseExpression E>
  ConstraintLimit(const E& each) : is_scalar_(false) {
    const auto& plain = each.eval();
    for (const auto entry : plain.reshaped()) entries_.push_back(static_cast<double>(entry));
  }

  /// For entry i of `count`.
  [[nodiscard]] double at(Index i, Index count) const {
    if (!is_scalar_ && std::ssize(entries_) != count) {
      reject({"subject_to: a constraint has ", count, " values, but ", entries_.size(), " limits"});
    }
    return entries_[is_scalar_ ? 0 : static_cast<std::size_t>(i)];
  }

 private:
  std::vector<double> entries_;
  bool is_scalar_ = true;
};

/// The objective and all constraints at one point, with their gradients.
template <Real T>
struct Linearization {
  std::vector<T> x;
  Wide<T> value = 0;
  std::vector<T> gradient;  ///< empty if f was not evaluated
  std::vector<Wide<T>> constraints;
  std::vector<T> jacobian;  ///< one constraint's gradient after another

  [[nodiscard]] Index size() const { return std::ssize(x); }
  [[nodiscard]] const T* gradient_of(Index i) const { return jacobian.data() + (i * size()); }
};

/// Whether C gives one number and its gradient, and not a vector and its Jacobian.
template <class C, Parameter V>
constexpr bool is_single() {
  if constexpr (requires(C& c, const V& x) { c.residual_type(x).size(); }) {
    return false;
  } else {
    return Differentiates<C, V>;
  }
}

/// Explains the usual mistakes in a constraint.
template <class C, Parameter V>
constexpr bool is_sound_constraint() {
  if constexpr (is_single<C, V>()) {
    return is_sound_objective<C, V>();
  } else {
    constexpr bool callable = GivesJacobian<C, V>;
    static_assert(callable,
                  "descent: write a constraint as double c(const V& x, V& g), or several as void "
                  "c(const V& x, Eigen::VectorXd& values, Eigen::MatrixXd& jacobian), or use "
                  "descent::autodiff or descent::finite_difference");
    return callable;
  }
}

/// Evaluates one constraint, of either form, and keeps the arrays for that.
template <class C, Parameter V>
class ConstraintEvaluator {
 public:
  /// `g` is scratch.
  void append(C& c, const Box<ScalarOf<V>>& box, const V& x, [[maybe_unused]] V& g,
              Linearization<ScalarOf<V>>& to) {
    if constexpr (is_single<C, V>()) {
      to.constraints.push_back(
          with_fresh_gradient(x, g, [&] { return call_within(c, box, x, g); }));
      to.jacobian.insert(to.jacobian.end(), data_of(g), data_of(g) + size_of(g));
    } else {
      outputs_.evaluate(c, box, x, "subject_to", "constraint values");
      for (Eigen::Index i = 0; i < outputs_.r.size(); ++i) {
        to.constraints.push_back(outputs_.r.data()[i]);
        for (Eigen::Index j = 0; j < outputs_.jacobian.cols(); ++j)
          to.jacobian.push_back(outputs_.jacobian(i, j));
      }
    }
  }

 private:
  std::conditional_t<is_single<C, V>(), std::nullptr_t, VectorFunction<C, V>> outputs_{};
};

}  // namespace descent::detail
