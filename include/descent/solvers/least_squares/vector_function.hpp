#pragma once

#include <Eigen/Core>
#include <concepts>
#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/core/problem.hpp"

// A function `f(x, r, jacobian)`, as residuals and several constraints are written.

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
  if constexpr (requires { typename F::template SparseJacobian<T>; }) {
    return Outputs<Eigen::VectorX<T>&, typename F::template SparseJacobian<T>&>{};
  } else if constexpr (requires(F& f, const V& x) { f.residual_type(x).size(); }) {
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

template <class F, Parameter V>
using OutputsOf = decltype(find_outputs<F, V>());

template <class F, class V, class R = typename OutputsOf<F, V>::Residuals,
          class J = typename OutputsOf<F, V>::Jacobian>
concept GivesJacobian =
    (!ComputesGradient<F> || requires(F& f, const V& x) { f.residual_type(x).size(); }) &&
    OutputFor<R, V> && OutputFor<J, V> && std::invocable<F&, const V&, R, J>;

template <class F, class V, class R = typename OutputsOf<F, V>::Residuals,
          class J = typename OutputsOf<F, V>::Jacobian, class M = std::remove_reference_t<J>>
concept GivesSparseJacobian =
    OutputFor<R, V> && std::is_lvalue_reference_v<J> && SparseExpression<M> &&
    std::same_as<typename M::Scalar, ScalarOf<V>> && std::invocable<F&, const V&, R, J>;

/// Holds the results of such a function, and checks their sizes.
template <class F, Parameter V>
struct VectorFunction {
  using R = std::remove_reference_t<typename OutputsOf<F, V>::Residuals>;
  using J = std::remove_reference_t<typename OutputsOf<F, V>::Jacobian>;

  /// `owner` and `noun` are for errors.
  void evaluate(F& f, [[maybe_unused]] const Box<ScalarOf<V>>& box, const V& x,
                std::string_view owner, std::string_view noun) {
    if constexpr (requires { f.evaluate_within(box, x, r, jacobian); }) {
      f.evaluate_within(box, x, r, jacobian);
    } else {
      f(x, r, jacobian);
    }
    if (r.size() == 0) {
      reject({owner, ": there are no ", noun, "; take their vector by reference, and size it"});
    }
    if (rows != 0 && r.size() != rows) {
      reject({owner, ": there are ", r.size(), " ", noun, ", but there were ", rows});
    }
    rows = r.size();
    if (jacobian.rows() != rows || jacobian.cols() != size_of(x)) {
      reject({owner, ": the Jacobian is ", jacobian.rows(), " x ", jacobian.cols(),
              ", but must be ", rows, " x ", size_of(x), ", with a row for each of the ", noun});
    }
  }

  R r = blank<R>();
  J jacobian = [] {
    if constexpr (Parameter<J>) {
      return blank<J>();
    } else {
      return J();
    }
  }();
  Index rows = 0;
};

}  // namespace descent::detail
