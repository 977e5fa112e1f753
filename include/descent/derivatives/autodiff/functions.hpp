#pragma once

// NOLINTNEXTLINE(modernize-deprecated-headers): without it, an unqualified abs(0.5) may be abs(int)
#include <stdlib.h>

#include <cmath>
#include <numbers>

#include "descent/derivatives/autodiff/active.hpp"

// The smooth functions of <cmath>. Each gives its value and partial derivatives, for both modes.

namespace descent::detail::ad {

/// Γ'(x) / Γ(x), by reflection, the recurrence ψ(x + 1) = ψ(x) + 1 / x, and the asymptotic series.
template <Real T>
T digamma(T argument) {
  using W = Wide<T>;
  constexpr W pi = std::numbers::pi_v<W>;
  W x = argument;
  W sum = 0;
  if (x <= 0) {
    sum = -pi / std::tan(pi * (x - std::round(x)));
    x = 1 - x;
  }
  constexpr W series_start = 12;  // the first term left out is then below 1e-16
  while (x < series_start) sum -= 1 / x++;
  const W r = 1 / (x * x);
  W series = 0;
  for (const W coefficient :
       {W{-691} / 32760, W{1} / 132, W{-1} / 240, W{1} / 252, W{-1} / 120, W{1} / 12}) {
    series = (series + coefficient) * r;
  }
  return static_cast<T>(sum + std::log(x) - (1 / (2 * x)) - series);
}

/// Defines `name`, whose derivative is an expression in its argument x and its value y.
#define DESCENT_FUNCTION(name, derivative)            \
  template <Differential D>                           \
  DESCENT_INLINE Active<D> name(const Active<D>& a) { \
    using T = typename D::Scalar;                     \
    const T x = a.value();                            \
    const T y = std::name(x);                         \
    return a.compose(y, derivative);                  \
  }

DESCENT_FUNCTION(sqrt, T{0.5} / std::abs(y))  // sqrt(-0) is -0
DESCENT_FUNCTION(cbrt, 1 / (3 * y * y))
DESCENT_FUNCTION(exp2, std::numbers::ln2_v<T>* y)
DESCENT_FUNCTION(expm1, std::exp(x))
DESCENT_FUNCTION(log, 1 / x)
DESCENT_FUNCTION(log2, std::numbers::log2e_v<T> / x)
DESCENT_FUNCTION(log10, std::numbers::log10e_v<T> / x)
DESCENT_FUNCTION(log1p, 1 / (1 + x))
DESCENT_FUNCTION(sin, std::cos(x))
DESCENT_FUNCTION(cos, -std::sin(x))
DESCENT_FUNCTION(tan, 1 + (y * y))
DESCENT_FUNCTION(asin, 1 / std::sqrt((1 - x) * (1 + x)))
DESCENT_FUNCTION(acos, -1 / std::sqrt((1 - x) * (1 + x)))
DESCENT_FUNCTION(atan, 1 / (1 + (x * x)))
DESCENT_FUNCTION(sinh, std::cosh(x))
DESCENT_FUNCTION(cosh, std::sinh(x))
// Beyond 3, 1 - y² would lose digits to cancellation.
DESCENT_FUNCTION(tanh, std::abs(x) < 3 ? 1 - (y * y) : 1 / (std::cosh(x) * std::cosh(x)))
DESCENT_FUNCTION(asinh, 1 / std::hypot(x, T{1}))
DESCENT_FUNCTION(acosh, 1 / (std::sqrt(x - 1) * std::sqrt(x + 1)))
DESCENT_FUNCTION(atanh, 1 / ((1 - x) * (1 + x)))
DESCENT_FUNCTION(erf, 2 * std::numbers::inv_sqrtpi_v<T> * std::exp(-x * x))
DESCENT_FUNCTION(erfc, -2 * std::numbers::inv_sqrtpi_v<T> * std::exp(-x * x))
DESCENT_FUNCTION(lgamma, digamma(x))
DESCENT_FUNCTION(tgamma, digamma(x) * y)
#undef DESCENT_FUNCTION

template <Differential D>
DESCENT_INLINE Active<D> exp(const Active<D>& a) {
  const auto y = std::exp(a.value());
  return a.compose(y, y, true);
}

template <class A, class B>
DESCENT_INLINE ActiveOf<A, B> pow(const A& base, const B& exponent) {
  using R = ActiveOf<A, B>;
  using T = typename R::Value;
  const T x = value_as<R>(base);
  const T p = value_as<R>(exponent);
  const T y = p == 2 ? x * x : std::pow(x, p);
  T by_base = 0;
  T by_exponent = 0;
  if constexpr (!Passive<A>) {
    by_base = p == 2 ? 2 * x : chain(p, std::isnormal(y) ? y / x : std::pow(x, p - 1));
  }
  if constexpr (!Passive<B>) by_exponent = x == 0 || !is_finite(y) ? 0 : chain(y, std::log(x));
  return compose(y, base, by_base, exponent, by_exponent);
}

template <class A, class B>
ActiveOf<A, B> hypot(const A& a, const B& b) {
  using R = ActiveOf<A, B>;
  const auto x = value_as<R>(a);
  const auto y = value_as<R>(b);
  const auto length = std::hypot(x, y);
  return compose(length, a, length == 0 ? 0 : x / length, b, length == 0 ? 0 : y / length);
}

template <class A, class B, class C, class R = ActiveOf<A, B, C>>
R hypot(const A& a, const B& b, const C& c) {
  return hypot(hypot(R(a), b), c);
}

template <class A, class B>
ActiveOf<A, B> atan2(const A& a, const B& b) {
  using R = ActiveOf<A, B>;
  const auto y = value_as<R>(a);
  const auto x = value_as<R>(b);
  const auto angle = std::atan2(y, x);
  const auto length = std::hypot(x, y);
  return length == 0 ? R(angle) : compose(angle, a, x / length / length, b, -y / length / length);
}

template <class A, class B, class C, class R = ActiveOf<A, B, C>>
R fma(const A& a, const B& b, const C& c) {
  return {std::fma(value_as<R>(a), value_as<R>(b), value_as<R>(c)), ((R(a) * b) + c).derivative()};
}

template <class A, class B, class C, class R = ActiveOf<A, B, C>>
R lerp(const A& a, const B& b, const C& t) {
  return {std::lerp(value_as<R>(a), value_as<R>(b), value_as<R>(t)),
          (a + ((R(b) - a) * t)).derivative()};
}

}  // namespace descent::detail::ad
