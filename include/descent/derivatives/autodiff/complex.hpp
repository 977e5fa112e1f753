#pragma once

#include <complex>
#include <type_traits>

#include "descent/derivatives/autodiff/active.hpp"

// Complex numbers with active parts, and their arithmetic with real and complex data.

namespace descent::detail::ad {

template <class S>
struct RealPartOf {
  using Type = S;
};
template <class S>
struct RealPartOf<std::complex<S>> {
  using Type = S;
};

/// The type of the real part.
template <class S>
using RealPart = typename RealPartOf<std::remove_cv_t<S>>::Type;

template <class S>
concept Complex = !std::same_as<RealPart<S>, std::remove_cv_t<S>>;

/// Real or complex, with derivatives or without.
template <class S>
concept ActiveScalar = ActiveNumber<RealPart<S>>;
template <class S>
concept PlainScalar = Real<RealPart<S>>;

/// The result of an operation on two scalars, of which one is complex and one is active.
template <class A, class B>
  requires(Complex<A> || Complex<B>)
using ComplexOf = std::complex<ActiveOf<RealPart<A>, RealPart<B>>>;

/// A scalar that mixes with the complex numbers of the active type A.
template <class S, class A>
concept OperandOf = Passive<RealPart<S>> || std::same_as<RealPart<S>, A>;

/// The value of any scalar, as a complex number of the plain type T.
template <Real T, class S>
std::complex<T> complex_value(const S& s) {
  if constexpr (Complex<S>) {
    return {static_cast<T>(value_of(s.real())), static_cast<T>(value_of(s.imag()))};
  } else {
    return static_cast<T>(value_of(s));
  }
}

/// Whether a scalar has a derivative that is not zero.
template <ActiveScalar S>
bool varies(const S& s) {
  if constexpr (Complex<S>) {
    return varies(s.real()) || varies(s.imag());
  } else {
    return !s.derivative().is_zero();
  }
}

/// The chain rule for a holomorphic f: f(z), given f and f' at the value of z.
template <Real T, ActiveScalar Z>
std::complex<RealPart<Z>> compose(std::complex<T> value, const Z& z, std::complex<T> slope) {
  if constexpr (Complex<Z>) {
    return {compose(value.real(), z.real(), slope.real(), z.imag(), -slope.imag()),
            compose(value.imag(), z.real(), slope.imag(), z.imag(), slope.real())};
  } else {
    return {z.compose(value.real(), slope.real()), z.compose(value.imag(), slope.imag())};
  }
}

template <Real T, class A, class B>
ComplexOf<A, B> compose(std::complex<T> value, const A& a, [[maybe_unused]] std::complex<T> by_a,
                        const B& b, [[maybe_unused]] std::complex<T> by_b) {
  if constexpr (!ActiveScalar<A>) {
    return compose(value, b, by_b);
  } else if constexpr (!ActiveScalar<B>) {
    return compose(value, a, by_a);
  } else {
    return compose(value, a, by_a) + compose(std::complex<T>(), b, by_b);
  }
}

template <class A, class B>
DESCENT_INLINE ComplexOf<A, B> operator+(const A& a, const B& b) {
  if constexpr (!Complex<A>) {
    return {a + b.real(), b.imag()};
  } else if constexpr (!Complex<B>) {
    return {a.real() + b, a.imag()};
  } else {
    return {a.real() + b.real(), a.imag() + b.imag()};
  }
}

template <class A, class B>
DESCENT_INLINE ComplexOf<A, B> operator-(const A& a, const B& b) {
  if constexpr (!Complex<A>) {
    return {a - b.real(), -b.imag()};
  } else if constexpr (!Complex<B>) {
    return {a.real() - b, a.imag()};
  } else {
    return {a.real() - b.real(), a.imag() - b.imag()};
  }
}

template <class A, class B>
DESCENT_INLINE ComplexOf<A, B> operator*(const A& a, const B& b) {
  if constexpr (!Complex<A>) {
    return {a * b.real(), a * b.imag()};
  } else if constexpr (!Complex<B>) {
    return {a.real() * b, a.imag() * b};
  } else {
    return {(a.real() * b.real()) - (a.imag() * b.imag()),
            (a.real() * b.imag()) + (a.imag() * b.real())};
  }
}

template <class A, class B>
ComplexOf<A, B> operator/(const A& a, const B& b) {
  if constexpr (Complex<B>) {
    using T = typename RealPart<ComplexOf<A, B>>::Value;
    const std::complex<T> quotient = complex_value<T>(a) / complex_value<T>(b);
    const std::complex<T> inverse = T{1} / complex_value<T>(b);
    return compose(quotient, a, inverse, b, -quotient * inverse);
  } else {
    return {a.real() / b, a.imag() / b};
  }
}

}  // namespace descent::detail::ad

namespace descent {

template <detail::ad::AnyNumber N>
constexpr auto value_of(const std::complex<N>& z) {
  return std::complex(value_of(z.real()), value_of(z.imag()));
}

}  // namespace descent

/// The standard leaves the general template unspecified for such parts. This one also converts from
/// what std::complex<double> does, so that the same code runs on both.
// NOLINTBEGIN(bugprone-std-namespace-modification): it depends on a type of ours
template <class D>
class std::complex<descent::detail::ad::Active<D>> {
  using Active = descent::detail::ad::Active<D>;

 public:
  using value_type = Active;  // NOLINT(readability-identifier-naming)

  constexpr complex(const Active& real = {}, const Active& imag = {}) : real_(real), imag_(imag) {}
  template <descent::detail::ad::Passive N>
  constexpr complex(N constant) : real_(constant) {}
  template <descent::Real N>
  constexpr complex(const std::complex<N>& constant)
      : real_(constant.real()), imag_(constant.imag()) {}

  [[nodiscard]] constexpr Active real() const { return real_; }
  [[nodiscard]] constexpr Active imag() const { return imag_; }
  constexpr void real(const Active& part) { real_ = part; }
  constexpr void imag(const Active& part) { imag_ = part; }

// The qualified calls pass over the standard's operators, which call these.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator
#define DESCENT_COMPLEX_OPERATOR(op)                                              \
  template <descent::detail::ad::OperandOf<Active> S>                             \
  DESCENT_INLINE complex& operator op## = (const S& b) {                          \
    return *this = descent::detail::ad::operator op(*this, b);                    \
  }                                                                               \
  DESCENT_INLINE friend complex operator op(const complex& a, const complex& b) { \
    return descent::detail::ad::operator op(a, b);                                \
  }
  DESCENT_COMPLEX_OPERATOR(+)
  DESCENT_COMPLEX_OPERATOR(-)
  DESCENT_COMPLEX_OPERATOR(*)
  DESCENT_COMPLEX_OPERATOR(/)
#undef DESCENT_COMPLEX_OPERATOR
  // NOLINTEND(bugprone-macro-parentheses)

  friend bool operator==(const complex& a, const complex& b) {
    return a.real_ == b.real_ && a.imag_ == b.imag_;
  }

 private:
  Active real_;
  Active imag_;
};
// NOLINTEND(bugprone-std-namespace-modification)
