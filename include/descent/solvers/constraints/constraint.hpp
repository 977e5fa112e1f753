#pragma once

#include <Eigen/Core>
#include <utility>

#include "descent/core/callback.hpp"
#include "descent/solvers/constraints/rows.hpp"
#include "descent/solvers/least_squares/vector_function.hpp"

namespace descent::detail {

/// The limit of a constraint: one number for every entry, or one for each.
class ConstraintLimit {
 public:
  template <Number N>
  ConstraintLimit(N all) {
    *entries_.resize(1) = static_cast<double>(all);
  }
  template <DenseExpression E>
  ConstraintLimit(const E& each) : count_(each.size()) {
    const auto& plain = each.eval();
    double* next = entries_.resize(count_);
    for (const auto entry : plain.reshaped()) *next++ = static_cast<double>(entry);
  }

  /// For entry i of `count`.
  [[nodiscard]] double at(Index i, Index count) {
    if (count_ < 0) return *entries_.resize(1);
    if (count_ != count) {
      reject({"subject_to: a constraint has ", count, " values, but ", count_, " limits"});
    }
    return entries_.resize(count_)[i];
  }

 private:
  static constexpr Index most_inside = 15;  // the state of a small plant needs no heap

  Buffer<double, most_inside> entries_;
  Index count_ = -1;  // for one number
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
    constexpr bool callable = GivesJacobian<C, V> || GivesSparseJacobian<C, V>;
    static_assert(callable,
                  "descent: write a constraint as double c(const V& x, V& g), or several as void "
                  "c(const V& x, Eigen::VectorXd& values, Eigen::MatrixXd& jacobian), or use "
                  "descent::autodiff or descent::finite_difference");
    return callable;
  }
}

/// Evaluates a constraint that gives one number. The zeros of a dense gradient are left out.
template <class C, Parameter V, bool = is_single<C, V>()>
struct ConstraintEvaluator {
  using W = Wide<ScalarOf<V>>;
  static constexpr int rows = 1;
  static constexpr bool is_sparse = false;

  /// `g` is scratch.
  void append(C& c, const Box<ScalarOf<V>>& box, const V& x, V& g, Array<W>& values,
              CompressedRows<W>& jacobian) {
    values.push_back(with_fresh_gradient(x, g, [&] { return call_within(c, box, x, g); }));
    jacobian.append_row(data_of(g), size_of(g), 1);
  }
};

/// The same for a vector, with the arrays that it writes.
template <class C, Parameter V>
struct ConstraintEvaluator<C, V, false> {
  using W = Wide<ScalarOf<V>>;
  using J = typename VectorFunction<C, V>::J;
  static constexpr int rows = VectorFunction<C, V>::R::SizeAtCompileTime;
  static constexpr bool is_sparse = !Parameter<J>;

  void append(C& c, const Box<ScalarOf<V>>& box, const V& x, V& /*g*/, Array<W>& values,
              CompressedRows<W>& jacobian) {
    outputs.evaluate(c, box, x, "subject_to", "constraint values");
    const J& matrix = outputs.jacobian;
    for (Eigen::Index i = 0; i < outputs.r.size(); ++i) values.push_back(outputs.r.data()[i]);
    if constexpr (is_sparse) {
      jacobian.append_rows(matrix.rows(), [&](const auto& visit) {
        for (Eigen::Index k = 0; k < matrix.outerSize(); ++k) {
          for (typename J::InnerIterator at(matrix, k); at; ++at) {
            visit(at.row(), at.col(), at.value());
          }
        }
      });
    } else {
      for (Eigen::Index i = 0; i < matrix.rows(); ++i) {
        jacobian.append_row(matrix.data() + (i * matrix.rowStride()), matrix.cols(),
                            matrix.colStride());
      }
    }
  }

  VectorFunction<C, V> outputs{};
};

}  // namespace descent::detail
