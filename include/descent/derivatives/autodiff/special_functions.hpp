#pragma once

#include <cmath>

#include "descent/derivatives/autodiff/functions.hpp"

// The special functions of <cmath>, which libc++ lacks. Orders and degrees are constants.
#ifdef __cpp_lib_math_special_functions

namespace descent::detail::ad {

/// Defines `name(n, x)`. Its derivative is an expression in n, x, the value y, and f(n) at x.
#define DESCENT_FAMILY(name, Order, derivative)                       \
  template <Differential D, class T = typename D::Scalar>             \
  Active<D> name(std::type_identity_t<Order> n, const Active<D>& a) { \
    const T x = a.value();                                            \
    const auto f = [x](Order order) { return std::name(order, x); };  \
    const T y = f(n);                                                 \
    return a.compose(y, derivative);                                  \
  }

/// The recurrence for the derivative. Below order 1, f(n - 1) is not defined.
template <Real T, class F>
T bessel_slope(const F& f, T n, T x, T sign) {
  return n >= 1 ? (f(n - 1) + (sign * f(n + 1))) / 2 : chain(n, f(n) / x) + (sign * f(n + 1));
}

template <Real T, class F>
T spherical_slope(const F& f, unsigned n) {
  const auto order = static_cast<T>(n);
  return n == 0 ? -f(1) : ((order * f(n - 1)) - ((order + 1) * f(n + 1))) / ((2 * order) + 1);
}

/// The sum of (2k + 1) P(k) over k = n - 1, n - 3 and so on, which holds at ±1 too.
template <Real T, class F>
T legendre_slope(const F& f, unsigned n) {
  T sum = 0;
  for (unsigned k = (n + 1) % 2; k < n; k += 2) sum += static_cast<T>((2 * k) + 1) * f(k);
  return sum;
}

DESCENT_FAMILY(cyl_bessel_j, T, bessel_slope<T>(f, n, x, -1))
DESCENT_FAMILY(cyl_neumann, T, bessel_slope<T>(f, n, x, -1))
DESCENT_FAMILY(cyl_bessel_i, T, bessel_slope<T>(f, n, x, 1))
DESCENT_FAMILY(cyl_bessel_k, T, -(f(std::abs(n - 1)) + f(n + 1)) / 2)
DESCENT_FAMILY(sph_bessel, unsigned, spherical_slope<T>(f, n))
DESCENT_FAMILY(sph_neumann, unsigned, spherical_slope<T>(f, n))
DESCENT_FAMILY(legendre, unsigned, legendre_slope<T>(f, n))
DESCENT_FAMILY(hermite, unsigned, n == 0 ? 0 : 2 * static_cast<T>(n) * f(n - 1))
DESCENT_FAMILY(laguerre, unsigned, n == 0 ? 0 : -std::assoc_laguerre(n - 1, 1, x))
#undef DESCENT_FAMILY

template <Differential D>
Active<D> assoc_laguerre(unsigned n, unsigned m, const Active<D>& a) {
  return a.compose(std::assoc_laguerre(n, m, a.value()),
                   n == 0 ? 0 : -std::assoc_laguerre(n - 1, m + 1, a.value()));
}

template <Differential D>
Active<D> expint(const Active<D>& a) {
  return a.compose(std::expint(a.value()), std::exp(a.value()) / a.value());
}

template <class A, class B, class R = ActiveOf<A, B>>
R beta(const A& a, const B& b) {
  const auto x = value_as<R>(a);
  const auto y = value_as<R>(b);
  const auto value = std::beta(x, y);
  const auto of_sum = digamma(x + y);
  return compose(value, a, value * (digamma(x) - of_sum), b, value * (digamma(y) - of_sum));
}

template <class A, class B, class R = ActiveOf<A, B>>
R ellint_1(const A& modulus, const B& amplitude) {
  const auto k = value_as<R>(modulus);
  const auto phi = value_as<R>(amplitude);
  const auto first = std::ellint_1(k, phi);
  const auto complement = 1 - (k * k);
  const auto root = std::sqrt(1 - (k * k * std::sin(phi) * std::sin(phi)));
  const auto by_modulus =
      ((std::ellint_2(k, phi) - (complement * first)) / k) - (k * std::sin(2 * phi) / (2 * root));
  return compose(first, modulus, k == 0 ? 0 : by_modulus / complement, amplitude, 1 / root);
}

template <class A, class B, class R = ActiveOf<A, B>>
R ellint_2(const A& modulus, const B& amplitude) {
  const auto k = value_as<R>(modulus);
  const auto phi = value_as<R>(amplitude);
  const auto second = std::ellint_2(k, phi);
  return compose(second, modulus, k == 0 ? 0 : (second - std::ellint_1(k, phi)) / k, amplitude,
                 std::sqrt(1 - (k * k * std::sin(phi) * std::sin(phi))));
}

template <Differential D>
Active<D> comp_ellint_1(const Active<D>& k) {
  return {std::comp_ellint_1(k.value()),
          ellint_1(k, std::numbers::pi_v<long double> / 2).derivative()};
}
template <Differential D>
Active<D> comp_ellint_2(const Active<D>& k) {
  return {std::comp_ellint_2(k.value()),
          ellint_2(k, std::numbers::pi_v<long double> / 2).derivative()};
}

}  // namespace descent::detail::ad

#endif
