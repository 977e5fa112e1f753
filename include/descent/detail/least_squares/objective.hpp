#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/detail/least_squares/residuals.hpp"
#include "descent/detail/termination/assess.hpp"

// Residuals, in any of their forms, as an objective for `minimize`.

namespace descent::detail {

template <class R, class J>
struct Outputs {
  using Residuals = R;
  using Jacobian = J;
};

template <class Result, class X, class R, class J>
Outputs<R, J> outputs_in(Result (*)(X, R, J));
template <class Result, class C, class X, class R, class J>
Outputs<R, J> outputs_in(Result (C::*)(X, R, J));
template <class Result, class C, class X, class R, class J>
Outputs<R, J> outputs_in(Result (C::*)(X, R, J) const);

/// The types of r and the Jacobian, as references: those that F names, or else the plainest.
template <class F, Parameter V>
auto find_outputs() {
  using T = ScalarOf<V>;
  using Dynamic = Outputs<Eigen::VectorX<T>&, Eigen::MatrixX<T>&>;
  if constexpr (requires(F& f, const V& x) { f.residual_type(x).size(); }) {
    using Result = decltype(std::declval<F&>().residual_type(std::declval<const V&>()));
    constexpr int rows = std::remove_cvref_t<Result>::SizeAtCompileTime;
    constexpr int most_on_stack = 4096;
    if constexpr (rows > 0 && fixed_size<V> > 0 && rows <= most_on_stack / fixed_size<V>) {
      return Outputs<Eigen::Matrix<T, rows, 1>&, Eigen::Matrix<T, rows, fixed_size<V>>&>{};
    } else {
      return Dynamic{};
    }
  } else if constexpr (requires { outputs_in(&F::operator()); }) {
    return decltype(outputs_in(&F::operator())){};
  } else if constexpr (requires(F& f) { outputs_in(f); }) {
    return decltype(outputs_in(std::declval<F&>())){};
  } else {
    return Dynamic{};
  }
}

template <class M, class V>
concept OutputFor = std::is_lvalue_reference_v<M> && Parameter<std::remove_reference_t<M>> &&
                    !Real<std::remove_reference_t<M>> &&
                    std::same_as<ScalarOf<std::remove_reference_t<M>>, ScalarOf<V>>;

/// Explains the usual mistakes in residuals.
template <class F, Parameter V>
constexpr bool is_sound_residuals() {
  using R = typename decltype(find_outputs<F, V>())::Residuals;
  using J = typename decltype(find_outputs<F, V>())::Jacobian;
  static_assert(!Collective<F>,
                "descent: least_squares runs in one process; under MPI give the sum of squares to "
                "mpi::sum and minimize");
  constexpr bool gives_vector =
      !ComputesGradient<F> || requires(F& f, const V& x) { f.residual_type(x).size(); };
  constexpr bool callable = [] {
    if constexpr (gives_vector && OutputFor<R, V> && OutputFor<J, V>) {
      return std::invocable<F&, const V&, R, J>;
    }
    return false;
  }();
  static_assert(callable || Collective<F>,
                "descent: write the residuals as void f(const V& p, Eigen::VectorXd& r, "
                "Eigen::MatrixXd& jacobian), with references and the scalar type of p, or give "
                "descent::autodiff or descent::finite_difference a functor that returns a vector");
  return callable && !Collective<F>;
}

template <class F, Parameter V>
class SumOfSquares {
  using T = ScalarOf<V>;
  using R = std::remove_reference_t<typename decltype(find_outputs<F, V>())::Residuals>;
  using J = std::remove_reference_t<typename decltype(find_outputs<F, V>())::Jacobian>;

 public:
  using ResidualVector = R;
  static constexpr bool computes_gradient = ComputesGradient<F>;

  SumOfSquares(F& f, const RobustLoss& loss, const Eigen::VectorX<T>& weights)
      : f_(f), weight_count_(weights.size()) {
    latest_.is_row_major = J::IsRowMajor && !J::IsVectorAtCompileTime;
    latest_.weights = weights.size() > 0 ? weights.data() : nullptr;
    latest_.loss = loss;
    for (Index i = 0; i < weight_count_; ++i) {
      if (const T weight = latest_.weights[i]; !is_finite(weight) || weight < 0) {
        reject(
            {"least_squares: weight ", i, " is ", weight, ", but must be finite and at least 0"});
      }
    }
  }

  /// The search gets the gradient from its factorization, so g is left at 0 unless it is asked for.
  Wide<T> evaluate_within(const Box<T>& box, const V& x, V& g) {
    if constexpr (requires { f_.evaluate_within(box, x, r_, jacobian_); }) {
      f_.evaluate_within(box, x, r_, jacobian_);
    } else {
      f_(x, r_, jacobian_);
    }
    check_sizes(size_of(x));
    latest_.r = r_.data();
    latest_.jacobian = jacobian_.data();
    const Wide<T> value = latest_.value();
    if (writes_gradient_) latest_.gradient(data_of(g));
    return value;
  }
  Wide<T> operator()(const V& x, V& g) { return evaluate_within({}, x, g); }

  void write_gradient(bool wanted) { writes_gradient_ = wanted; }
  [[nodiscard]] const Residuals<T>& latest() const { return latest_; }
  [[nodiscard]] const R& latest_vector() const { return r_; }
  [[nodiscard]] F& residuals() const { return f_; }

 private:
  void check_sizes(Index parameters) {
    const Index rows = r_.size();
    if (rows == latest_.rows && rows > 0 && jacobian_.rows() == rows &&
        jacobian_.cols() == parameters) {
      return;
    }
    if (rows == 0) {
      reject({"least_squares: there are no residuals; take r by reference, size it and fill it"});
    }
    if (latest_.rows != 0 && rows != latest_.rows) {
      reject({"least_squares: there are ", rows, " residuals, but there were ", latest_.rows});
    }
    if (jacobian_.rows() != rows || jacobian_.cols() != parameters) {
      reject({"least_squares: the Jacobian is ", jacobian_.rows(), " x ", jacobian_.cols(),
              ", but must be ", rows, " x ", parameters, ", with a row for each residual"});
    }
    if (weight_count_ != 0 && weight_count_ != rows) {
      reject({"least_squares: there are ", weight_count_, " weights for ", rows, " residuals"});
    }
    latest_.rows = rows;
    latest_.columns = parameters;
  }

  F& f_;
  Index weight_count_;
  R r_ = blank<R>();
  J jacobian_ = blank<J>();
  Residuals<T> latest_;
  bool writes_gradient_ = false;
};

}  // namespace descent::detail
