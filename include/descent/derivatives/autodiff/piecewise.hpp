#pragma once

#include <cmath>

#include "descent/derivatives/autodiff/active.hpp"

// The functions of <cmath> and <algorithm> that have kinks or jumps. At a kink the derivative is
// the mean of the two sides, so the kinks in max(z, 0) + log1p(exp(-abs(z))) cancel exactly.

namespace descent::detail::ad {

template <Differential D>
DESCENT_INLINE Active<D> abs(const Active<D>& a) {
  using T = typename D::Scalar;
  return a.compose(std::abs(a.value()), a == 0 ? T{0} : std::copysign(T{1}, a.value()));
}
template <Differential D>
DESCENT_INLINE Active<D> fabs(const Active<D>& a) {
  return abs(a);
}

/// `second` if it is chosen, else `first`, or their mean if they are equal.
template <Differential D>
DESCENT_INLINE Active<D> choose(const Active<D>& first, const Active<D>& second, bool chosen) {
  if (first == second) [[unlikely]] {
    return (first + second).compose(first.value(), 0.5);
  }
  if constexpr (D::is_taped) {
    const Active<D> both[]{first, second};  // a layer of ReLUs would mispredict half its branches
    return both[chosen ? 1 : 0];
  } else {
    return chosen ? second : first;
  }
}

// The overloads for two active numbers are preferred to std's when both are in scope.
template <ActiveNumber A>
DESCENT_INLINE A(max)(const A& a, const A& b) {
  return choose(a, b, a < b);
}
template <ActiveNumber A>
DESCENT_INLINE A(min)(const A& a, const A& b) {
  return choose(a, b, b < a);
}
template <class A, class B, class R = ActiveOf<A, B>>
DESCENT_INLINE R(max)(const A& a, const B& b) {
  return (max)(R(a), R(b));
}
template <class A, class B, class R = ActiveOf<A, B>>
DESCENT_INLINE R(min)(const A& a, const B& b) {
  return (min)(R(a), R(b));
}
template <class A, class B, class R = ActiveOf<A, B>>
DESCENT_INLINE R fmax(const A& a, const B& b) {
  return is_nan(value_as<R>(a)) ? R(b) : (max)(a, b);
}
template <class A, class B, class R = ActiveOf<A, B>>
DESCENT_INLINE R fmin(const A& a, const B& b) {
  return is_nan(value_as<R>(a)) ? R(b) : (min)(a, b);
}
template <class A, class B, class R = ActiveOf<A, B>>
R fdim(const A& a, const B& b) {
  return (max)(a - b, 0);
}
/// As std::clamp, which passes x on where it equals a limit.
template <class X, class A, class B, class R = ActiveOf<X, A, B>>
R clamp(const X& x, const A& lower, const B& upper) {
  return R(x) < lower ? R(lower) : upper < R(x) ? R(upper) : R(x);
}

template <class A, class B, class R = ActiveOf<A, B>>
R copysign(const A& magnitude, const B& sign) {
  const bool same = std::signbit(value_as<R>(magnitude)) == std::signbit(value_as<R>(sign));
  return same ? R(magnitude) : -R(magnitude);
}
template <class A, class B, class R = ActiveOf<A, B>>
R nextafter(const A& from, const B& to) {
  return {std::nextafter(value_as<R>(from), value_as<R>(to)), R(from).derivative()};
}

/// a - n b for a whole number n, given its value.
template <class A, class B, class R = ActiveOf<A, B>>
R residue(const A& a, const B& b, typename R::Value value) {
  return compose(value, a, 1, b, -std::round((value_as<R>(a) - value) / value_as<R>(b)));
}
template <class A, class B, class R = ActiveOf<A, B>>
R fmod(const A& a, const B& b) {
  return residue(a, b, std::fmod(value_as<R>(a), value_as<R>(b)));
}
template <class A, class B, class R = ActiveOf<A, B>>
R remainder(const A& a, const B& b) {
  return residue(a, b, std::remainder(value_as<R>(a), value_as<R>(b)));
}
template <class A, class B, class R = ActiveOf<A, B>>
R remquo(const A& a, const B& b, int* quotient) {
  return residue(a, b, std::remquo(value_as<R>(a), value_as<R>(b), quotient));
}
template <Differential D, class Whole>
Active<D> modf(const Active<D>& a, Whole* whole) {
  typename D::Scalar part = 0;
  const Active<D> fraction(std::modf(a.value(), &part), a.derivative());
  *whole = part;
  return fraction;
}

template <Differential D>
Active<D> ldexp(const Active<D>& a, int exponent) {
  return a.compose(std::ldexp(a.value(), exponent), std::ldexp(typename D::Scalar{1}, exponent));
}
template <Differential D>
Active<D> scalbn(const Active<D>& a, int exponent) {
  return ldexp(a, exponent);
}
template <Differential D>
Active<D> scalbln(const Active<D>& a, long exponent) {
  return a.compose(std::scalbln(a.value(), exponent),
                   std::scalbln(typename D::Scalar{1}, exponent));
}
template <Differential D>
Active<D> frexp(const Active<D>& a, int* exponent) {
  std::frexp(a.value(), exponent);
  return ldexp(a, -*exponent);
}

/// Defines a function that is constant between its jumps.
#define DESCENT_STEP_FUNCTION(Result, name) \
  template <Differential D>                 \
  Result(name)(const Active<D>& a) {        \
    return (std::name)(a.value());          \
  }
DESCENT_STEP_FUNCTION(Active<D>, floor)
DESCENT_STEP_FUNCTION(Active<D>, ceil)
DESCENT_STEP_FUNCTION(Active<D>, trunc)
DESCENT_STEP_FUNCTION(Active<D>, round)
DESCENT_STEP_FUNCTION(Active<D>, rint)
DESCENT_STEP_FUNCTION(Active<D>, nearbyint)
DESCENT_STEP_FUNCTION(Active<D>, logb)
DESCENT_STEP_FUNCTION(long, lround)
DESCENT_STEP_FUNCTION(long, lrint)
DESCENT_STEP_FUNCTION(long long, llround)
DESCENT_STEP_FUNCTION(long long, llrint)
DESCENT_STEP_FUNCTION(int, ilogb)
DESCENT_STEP_FUNCTION(int, fpclassify)
DESCENT_STEP_FUNCTION(bool, signbit)
DESCENT_STEP_FUNCTION(bool, isnormal)
#undef DESCENT_STEP_FUNCTION

template <Differential D>
bool(isnan)(const Active<D>& a) {
  return is_nan(a.value());
}
template <Differential D>
bool(isfinite)(const Active<D>& a) {
  return is_finite(a.value());
}
template <Differential D>
bool(isinf)(const Active<D>& a) {
  return !is_finite(a.value()) && !is_nan(a.value());
}

}  // namespace descent::detail::ad
