#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <concepts>
#include <type_traits>
#include <unsupported/Eigen/AutoDiff>
#include <utility>

#include "descent/parameters.hpp"

namespace descent {
namespace detail {

/// How many derivatives one call of the functor carries. A fixed number keeps them off the heap.
template <Parameter V>
inline constexpr int derivatives_per_call =
    fixed_size<V> > 0 && fixed_size<V> <= 16 ? fixed_size<V> : 8;

template <class X, class Scalar>
struct WithScalar {
  using Type = Scalar;
};
template <class T, int Rows, int Cols, int Layout, int MostRows, int MostCols, class Scalar>
struct WithScalar<Eigen::Matrix<T, Rows, Cols, Layout, MostRows, MostCols>, Scalar> {
  using Type = Eigen::Matrix<Scalar, Rows, Cols, Layout, MostRows, MostCols>;
};
template <class T, int Rows, int Cols, int Layout, int MostRows, int MostCols, class Scalar>
struct WithScalar<Eigen::Array<T, Rows, Cols, Layout, MostRows, MostCols>, Scalar> {
  using Type = Eigen::Array<Scalar, Rows, Cols, Layout, MostRows, MostCols>;
};

}  // namespace detail

/// A number with its derivatives: the scalar that `autodiff` passes for parameters of type V.
template <Parameter V>
using Dual = Eigen::AutoDiffScalar<Eigen::Matrix<ScalarOf<V>, detail::derivatives_per_call<V>, 1>>;

/// V with Dual entries: what the functor of `autodiff` receives.
template <Parameter V>
using DualParameters = typename detail::WithScalar<V, Dual<V>>::Type;

/// An objective whose gradient comes from forward-mode automatic differentiation.
template <std::move_constructible Value>
class AutoDiffObjective {
 public:
  explicit AutoDiffObjective(Value value) : value_(std::move(value)) {}

  template <Parameter V>
  ScalarOf<V> operator()(const V& x, V& g) const {
    // Eigen claims that any matrix converts to any other, so the result has to give the functor
    // away.
    constexpr bool generic = requires(const DualParameters<V>& duals) {
      requires !Number<std::remove_cvref_t<decltype(value_(duals))>>;
    };
    static_assert(
        generic,
        "descent: the functor of autodiff must be generic in its scalar type: write "
        "[]<class X>(const X& x) -> typename X::Scalar, or use descent::finite_difference");
    if constexpr (generic) {
      using Returned = std::invoke_result_t<Value&, const DualParameters<V>&>;
      constexpr bool plain = std::same_as<std::remove_cvref_t<Returned>, Dual<V>>;
      static_assert(plain,
                    "descent: the functor of autodiff must return the scalar type of x, since an "
                    "expression would dangle: write []<class X>(const X& x) -> typename X::Scalar, "
                    "or []<class T>(const T& x) -> T for one variable");
      if constexpr (plain) return differentiate(x, g);
    }
    return 0;
  }

 private:
  template <Parameter V>
  ScalarOf<V> differentiate(const V& x, V& g) const {
    constexpr Index width = detail::derivatives_per_call<V>;
    const Index size = detail::size_of(x);
    DualParameters<V> duals;
    Dual<V>* entries = nullptr;
    if constexpr (Real<V>) {
      entries = &duals;
    } else {
      g.resizeLike(x);
      duals.resize(x.rows(), x.cols());
      entries = duals.data();
    }
    for (Index i = 0; i < size; ++i) entries[i] = Dual<V>(detail::data_of(x)[i]);

    for (Index first = 0;; first += width) {
      const Index count = (std::min)(width, size - first);
      for (Index k = 0; k < count; ++k) entries[first + k].derivatives()[k] = 1;
      const Dual<V> result = value_(std::as_const(duals));
      for (Index k = 0; k < count; ++k) {
        detail::data_of(g)[first + k] = result.derivatives()[k];
        entries[first + k].derivatives()[k] = 0;
      }
      if (first + count == size) return result.value();
    }
  }

  mutable Value value_;  // as in std::function, it may count or cache
};

/// An objective with exact derivatives, from a functor `value(x)` that takes any scalar type. Each
/// evaluation calls it once for a fixed size up to 16, else once for every 8 variables.
template <std::move_constructible Value>
AutoDiffObjective<Value> autodiff(Value value) {
  return AutoDiffObjective<Value>(std::move(value));
}

}  // namespace descent
