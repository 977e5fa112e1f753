#pragma once

#include <Eigen/Core>

#include "descent/solvers/least_squares/dense_form.hpp"
#include "descent/solvers/least_squares/vector_function.hpp"

// Residuals, in any of their forms, as an objective for `minimize`.

namespace descent::detail {

template <class F, Parameter V>
using FormOf = JacobianForm<std::remove_reference_t<typename OutputsOf<F, V>::Jacobian>, V>;

/// Explains the usual mistakes in residuals.
template <class F, Parameter V>
constexpr bool is_sound_residuals() {
  static_assert(!Collective<F>,
                "descent: least_squares runs in one process; under MPI give the sum of squares to "
                "mpi::sum and minimize");
  constexpr bool callable = GivesJacobian<F, V> || GivesSparseJacobian<F, V>;
  static_assert(callable || Collective<F>,
                "descent: write the residuals as void f(const V& p, Eigen::VectorXd& r, "
                "Eigen::MatrixXd& jacobian), with references and the scalar type of p, or give "
                "descent::autodiff or descent::finite_difference a functor that returns a vector");
  constexpr bool has_form = !GivesSparseJacobian<F, V> || FormOf<F, V>::Model::is_sparse;
  static_assert(has_form, "descent: for a sparse Jacobian, include <descent/sparse.hpp>");
  return callable && !Collective<F> && has_form;
}

template <class F, Parameter V>
class SumOfSquares {
  using T = ScalarOf<V>;
  using At = typename FormOf<F, V>::Model::At;

 public:
  using R = typename VectorFunction<F, V>::R;
  static constexpr bool computes_gradient = ComputesGradient<F>;
  static constexpr bool estimates_gradient = true;  // the search knows the noise in any sum

  SumOfSquares(F& f, const RobustLoss& loss, const Eigen::VectorX<T>& weights)
      : f_(f), weight_count_(weights.size()) {
    latest_.weights = weights.size() > 0 ? weights.data() : nullptr;
    latest_.loss = loss;
    for (Index i = 0; i < weight_count_; ++i) {
      if (const T weight = latest_.weights[i]; !is_finite(weight) || weight < 0) {
        reject(
            {"least_squares: weight ", i, " is ", weight, ", but must be finite and at least 0"});
      }
      latest_.total_weight += latest_.weights[i];
    }
  }

  Wide<T> evaluate_within(const Box<T>& box, const V& x, V& g) {
    outputs_.evaluate(f_, box, x, "least_squares", "residuals");
    if (weight_count_ != 0 && weight_count_ != outputs_.rows) {
      reject({"least_squares: there are ", weight_count_, " weights for ", outputs_.rows,
              " residuals"});
    }
    latest_.r = outputs_.r.data();
    form_.lend(outputs_.jacobian, latest_);
    latest_.rows = outputs_.rows;
    latest_.columns = size_of(x);
    if (weight_count_ == 0) latest_.total_weight = static_cast<Wide<T>>(outputs_.rows);
    if constexpr (EstimatesGradient<F>) {
      slope_errors_ = x;
      T* const errors = data_of(slope_errors_);
      for (Index j = 0; j < size_of(x); ++j) errors[j] = static_cast<T>(f_.gradient_error(j));
      latest_.slope_errors = errors;
      latest_.deviation = f_.value_noise();
    }
    return sum_of_losses(latest_, data_of(g));
  }
  Wide<T> operator()(const V& x, V& g) { return evaluate_within({}, x, g); }

  [[nodiscard]] At& latest() { return latest_; }

  bool refine_gradient() {
    if constexpr (EstimatesGradient<F>) return f_.refine_gradient();
    return false;
  }
  [[nodiscard]] Wide<T> value_noise() const { return latest_.noise.deviation(); }
  [[nodiscard]] double difference_step([[maybe_unused]] Index j) const {
    if constexpr (EstimatesGradient<F>) return f_.difference_step(j);
    return 0;
  }
  /// Each entry of the Jacobian is off by the rounding of its residual over the step.
  [[nodiscard]] Wide<T> gradient_error(Index j) const {
    const double step = difference_step(j);
    return step > 0 ? latest_.noise.value_error() / step : 0;
  }

 private:
  F& f_;
  Index weight_count_;
  VectorFunction<F, V> outputs_;
  V slope_errors_ = blank<V>();
  FormOf<F, V> form_;
  At latest_;
};

}  // namespace descent::detail
