#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/core/parameters.hpp"

namespace descent {
namespace detail {

/// Whether `f(first..., g)` would copy g. Only such a parameter accepts `{}`, unless it is generic;
/// then only `auto g` can be deduced from a signature that takes a V.
template <class F, class R, class... Arguments>
concept HasSignature = requires { static_cast<R (F::*)(Arguments...) const>(&F::operator()); } ||
                       requires { static_cast<R (F::*)(Arguments...)>(&F::operator()); };

template <class F, class R, class V, class... Between>
concept CopiesGenericGradient =
    HasSignature<F, R, const V&, Between..., V> || HasSignature<F, R, V, Between..., V> ||
    HasSignature<F, R, const Eigen::Ref<const V>&, Between..., V> ||
    HasSignature<F, R, Eigen::Ref<const V>, Between..., V>;

template <class F, class V, class... Between>
concept CopiesGradient =
    requires(F& f, const V& x, Between... between) { f(x, between..., {}); } ||
    CopiesGenericGradient<std::remove_const_t<F>,
                          std::invoke_result_t<F&, const V&, Between..., V&>, V, Between...> ||
    CopiesGenericGradient<std::remove_const_t<F>,
                          std::invoke_result_t<F&, const V&, Between..., V&>, V,
                          const std::remove_reference_t<Between>&...> ||
    CopiesGenericGradient<std::remove_const_t<F>,
                          std::invoke_result_t<F&, const V&, Between..., V&>, V,
                          typename Between::Samples...>;

/// Callable as `f(x, between..., g)`, with a real result.
template <class F, class V, class... Between>
concept Differentiates = requires(F& f, const V& x, Between... between, V& g) {
  requires Number<std::remove_cvref_t<decltype(f(x, between..., g))>>;
};

/// Callable, but with g taken by value. The conjunction skips the second test if the first fails.
template <class F, class V, class... Between>
concept LosesGradient = Differentiates<F, V, Between...> && CopiesGradient<F, V, Between...>;

/// Runs `compute` after zeroing g, unless it `is_zero` already, and checks that g keeps its shape.
template <Parameter V, std::invocable F>
DESCENT_INLINE Wide<ScalarOf<V>> with_fresh_gradient(const V& x, V& g, const F& compute,
                                                     bool is_zero = false) {
  if (!is_zero) std::fill_n(data_of(g), size_of(g), ScalarOf<V>{0});
  const auto value = static_cast<Wide<ScalarOf<V>>>(compute());
  require_shape<V>(g, "the gradient", shape_as<V>(x));
  return value;
}

/// Explains, in one short error each, the usual mistakes in an objective or a loss.
template <class F, Parameter V, class... Between>
constexpr bool is_sound_objective() {
  constexpr bool callable = Differentiates<F, V, Between...>;
  static_assert(callable || sizeof...(Between) > 0,
                "descent: write the objective as double f(const V& x, V& g), where V is the "
                "optimizer's parameter type, or use descent::objective(value, gradient), "
                "descent::autodiff(value) or descent::finite_difference(value)");
  static_assert(callable || sizeof...(Between) == 0,
                "descent: write the loss as double f(const V& x, std::span<const Eigen::Index> "
                "batch, V& g), where V is the optimizer's parameter type");
  constexpr bool loses_g = LosesGradient<F, V, Between...>;
  static_assert(
      !loses_g,
      "descent: the objective must take g by reference, as V& g, or its gradient is lost");
  return callable && !loses_g;
}

/// The same for a driver's optimizer O and start X.
template <class O, class X>
constexpr bool is_sound_start() {
  using V = typename std::remove_cvref_t<O>::Parameters;
  constexpr bool changeable = !std::is_const_v<std::remove_reference_t<O>>;
  static_assert(changeable, "descent: a run advances the optimizer, so it must not be const");
  static_assert(!is_in_eigen<X>() || Like<X, V>,
                "descent: the start must have the optimizer's scalar type; do not mix float and "
                "double, or write x0.cast<float>() or x0.cast<double>()");
  return changeable && Like<X, V>;
}

template <class O, class F, class X, class... Between>
constexpr bool is_sound_call() {
  return is_sound_start<O, X>() &&
         is_sound_objective<F, typename std::remove_cvref_t<O>::Parameters, Between...>();
}

}  // namespace detail

/// `f(x, g)` returns the value at x and writes the gradient into g, which it takes by reference.
template <class F, class V>
concept Objective = Parameter<V> && detail::Differentiates<std::remove_reference_t<F>, V> &&
                    !detail::CopiesGradient<std::remove_reference_t<F>, V>;

/// An objective from two functors: `value(x)`, and `gradient(x)`, which returns the gradient.
template <std::move_constructible Value, std::move_constructible Gradient>
class SplitObjective {
 public:
  SplitObjective(Value value, Gradient gradient)
      : value_(std::move(value)), gradient_(std::move(gradient)) {}

  template <Parameter V>
    requires std::invocable<Value&, const V&> && std::invocable<Gradient&, const V&>
  auto operator()(const V& x, V& g) const {
    const auto value = value_(x);
    // In one statement, so that temporaries inside a returned expression are still alive.
    store(gradient_(x), x, g);
    return value;
  }

 private:
  template <class E, Parameter V>
  static void store(const E& gradient, const V& x, V& g) {
    static_assert(detail::Like<E, V>,
                  "descent: gradient(x) must return a vector or matrix with the scalar type of x");
    detail::require_shape<V>(gradient, "the gradient", detail::shape_as<V>(x));
    detail::evaluate_into(g, gradient, "the gradient");
  }

  // As in std::function, a const wrapper may call a functor that counts or caches.
  mutable Value value_;
  mutable Gradient gradient_;
};

template <std::move_constructible Value, std::move_constructible Gradient>
SplitObjective<Value, Gradient> objective(Value value, Gradient gradient) {
  return {std::move(value), std::move(gradient)};
}

}  // namespace descent
