#pragma once

#include <complex>
#include <numbers>

#include "descent/derivatives/autodiff/complex.hpp"
#include "descent/derivatives/autodiff/functions.hpp"

// The functions of <complex>. The standard library's general versions have special cases on the
// axes, which lose derivatives. Each overload here is more specialized than the one it replaces.

namespace descent::detail::ad {

/// Defines `name`, whose derivative is an expression in its argument z and its value y. Where there
/// is a branch cut, the expression in y is for the side that y is on.
#define DESCENT_COMPLEX_FUNCTION(name, derivative)                 \
  template <Differential D>                                        \
  std::complex<Active<D>> name(const std::complex<Active<D>>& a) { \
    using T = typename D::Scalar;                                  \
    const std::complex<T> z = complex_value<T>(a);                 \
    const std::complex<T> y = std::name(z);                        \
    return compose(y, a, derivative);                              \
  }

DESCENT_COMPLEX_FUNCTION(sqrt, T{0.5} / y)
DESCENT_COMPLEX_FUNCTION(exp, y)
DESCENT_COMPLEX_FUNCTION(log, T{1} / z)
DESCENT_COMPLEX_FUNCTION(log10, std::numbers::log10e_v<T> / z)
DESCENT_COMPLEX_FUNCTION(sin, std::cos(z))
DESCENT_COMPLEX_FUNCTION(cos, -std::sin(z))
DESCENT_COMPLEX_FUNCTION(tan, T{1} / std::cos(z) / std::cos(z))
DESCENT_COMPLEX_FUNCTION(asin, T{1} / std::cos(y))
DESCENT_COMPLEX_FUNCTION(acos, T{-1} / std::sin(y))
DESCENT_COMPLEX_FUNCTION(atan, T{1} / (T{1} + (z * z)))
DESCENT_COMPLEX_FUNCTION(sinh, std::cosh(z))
DESCENT_COMPLEX_FUNCTION(cosh, std::sinh(z))
DESCENT_COMPLEX_FUNCTION(tanh, T{1} / std::cosh(z) / std::cosh(z))
DESCENT_COMPLEX_FUNCTION(asinh, T{1} / std::cosh(y))
DESCENT_COMPLEX_FUNCTION(acosh, T{1} / std::sinh(y))
DESCENT_COMPLEX_FUNCTION(atanh, T{1} / ((T{1} - z) * (T{1} + z)))
DESCENT_COMPLEX_FUNCTION(proj, std::complex<T>(y == z ? 1 : 0))
#undef DESCENT_COMPLEX_FUNCTION

template <Differential D>
Active<D> abs(const std::complex<Active<D>>& z) {
  return hypot(z.real(), z.imag());
}
template <Differential D>
Active<D> arg(const std::complex<Active<D>>& z) {
  return atan2(z.imag(), z.real());
}
template <Differential D>
Active<D> norm(const std::complex<Active<D>>& z) {
  return (z.real() * z.real()) + (z.imag() * z.imag());
}

template <class A, class B, class R = ActiveOf<A, B>>
std::complex<R> polar(const A& length, const B& angle) {
  return {length * cos(R(angle)), length * sin(R(angle))};
}
template <Differential D>
std::complex<Active<D>> polar(const Active<D>& length, const Active<D>& angle) {
  return polar<Active<D>, Active<D>>(length, angle);
}

template <class A, class B>
ComplexOf<A, B> complex_power(const A& base, const B& exponent) {
  using T = typename RealPart<ComplexOf<A, B>>::Value;
  using Plain = std::complex<T>;
  const Plain z = complex_value<T>(base);
  const Plain p = complex_value<T>(exponent);
  if (z != T{0}) {
    const Plain y = Complex<B> ? std::pow(z, p) : std::pow(z, p.real());
    return compose(y, base, p * y / z, exponent, ActiveScalar<B> ? y * std::log(z) : Plain());
  }
  const auto power_of_zero = [](Plain power) {
    return Plain(power.real() > 0 ? 0 : (power == T{0} ? 1 : hidden_infinity<T>()));
  };
  const Plain by_base = p == T{0} ? Plain() : power_of_zero(p - T{1});
  return compose(power_of_zero(p), base, by_base, exponent, Plain());
}

template <class A, class B>
ComplexOf<A, B> pow(const A& base, const B& exponent) {
  return complex_power(base, exponent);
}
template <Differential D>
auto pow(const std::complex<Active<D>>& base, const std::complex<Active<D>>& exponent) {
  return complex_power(base, exponent);
}
template <Differential D>
auto pow(const std::complex<Active<D>>& base, const Active<D>& exponent) {
  return complex_power(base, exponent);
}
template <Differential D>
auto pow(const Active<D>& base, const std::complex<Active<D>>& exponent) {
  return complex_power(base, exponent);
}

}  // namespace descent::detail::ad
