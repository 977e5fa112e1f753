#pragma once

#include <concepts>
#include <iosfwd>
#include <type_traits>
#include <utility>

#include "descent/derivatives/autodiff/chain_rule.hpp"

namespace descent::detail::ad {

/// A number that does not depend on the variables.
template <class N>
concept Passive = std::is_arithmetic_v<N>;

/// A Tangent or a TapeLink.
template <class D>
concept Differential = requires { D::is_taped; };

/// A number with its derivative D. It is a plain value, and it
/// does not convert to a floating-point type, which would lose the derivative.
template <class D>
class Active {
  using T = typename D::Scalar;

 public:
  using Derivative = D;
  using Value = T;

  constexpr Active() = default;
  template <Passive N>
  constexpr Active(N constant) : value_(static_cast<T>(constant)) {}
  DESCENT_INLINE Active(T value, const D& derivative) : derivative_(derivative), value_(value) {}

  [[nodiscard]] DESCENT_INLINE constexpr const T& value() const { return value_; }
  [[nodiscard]] DESCENT_INLINE const D& derivative() const { return derivative_; }

  /// For an index or a count, whose derivative is zero.
  template <std::integral N>
  explicit operator N() const {
    return static_cast<N>(value_);
  }

  /// f of this number, given f and f' at its value. An exponential has no pole and is level only at
  /// -∞, so its argument need not be kept, which saves a tenth of a small fit's gradient.
  [[nodiscard]] DESCENT_INLINE Active compose(T value, T partial, bool exponential = false) const {
    if (is_regular(partial)) [[likely]] {
      return {value, derivative_.times(partial, true)};
    }
    if (is_plain_zero(partial)) {
      return {value, derivative_.times_zero_slope(exponential || !is_finite(value_))};
    }
    // Away from the poles at 0 and ±1, an infinite value has overflowed and stays infinite nearby.
    const bool at_pole = !exponential && (value_ == 0 || std::abs(value_) == 1);
    const Slope slope = is_finite(value) ? Slope::branch_point
                        : at_pole        ? Slope::pole
                                         : Slope::overflow;
    return {value, derivative_.times_infinite_slope(partial, slope)};
  }

  DESCENT_INLINE friend Active operator+(const Active& a) { return a; }
  DESCENT_INLINE friend Active operator-(const Active& a) { return {-a.value_, -a.derivative_}; }

  DESCENT_INLINE friend Active operator+(const Active& a, const Active& b) {
    return {a.value_ + b.value_, a.derivative_ + b.derivative_};
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator+(const Active& a, N b) {
    return {a.value_ + static_cast<T>(b), a.derivative_};
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator+(N a, const Active& b) {
    return b + a;
  }

  DESCENT_INLINE friend Active operator-(const Active& a, const Active& b) {
    return {a.value_ - b.value_, a.derivative_ - b.derivative_};
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator-(const Active& a, N b) {
    return a + -static_cast<T>(b);
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator-(N a, const Active& b) {
    return -b + a;
  }

  DESCENT_INLINE friend Active operator*(const Active& a, const Active& b) {
    const T product = a.value_ * b.value_;
    const auto product_rule = [&](bool regular) DESCENT_INLINE_LAMBDA -> Active {
      return {product,
              a.derivative_.times(b.value_, regular) + b.derivative_.times(a.value_, regular)};
    };
    // The factors of a regular product are regular. A tape gains nothing from that.
    if (!D::is_taped && is_regular(product)) [[likely]] {
      return product_rule(true);
    }
    // sqrt(x) sqrt(x) is indeterminate at 0. With one such factor, as in x sqrt(x), 0 × ∞ is 0.
    if (a.derivative_.is_singular()) [[unlikely]] {
      if (b.derivative_.is_singular() && a == 0 && b == 0) {
        return {product, (a.derivative_ + b.derivative_).times_zero_slope(false)};
      }
    }
    return product_rule(false);
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator*(const Active& a, N b) {
    return a.scaled(a.value_ * static_cast<T>(b), static_cast<T>(b));
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator*(N a, const Active& b) {
    return b * a;
  }

  // d(a / b) = da / b - (a / b) (db / b). In this order no b² overflows.
  DESCENT_INLINE friend Active operator/(const Active& a, const Active& b) {
    const T quotient = a.value_ / b.value_;
    const T inverse = 1 / b.value_;
    if (is_regular(D::is_taped ? inverse : quotient * inverse)) [[likely]] {
      return {quotient, a.derivative_.times(inverse, true) +
                            b.derivative_.times(inverse, true).times(-quotient, true)};
    }
    return {quotient, a.derivative_.times(inverse, false) + (a.value_ / b).derivative_};
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator/(const Active& a, N b) {
    return a.scaled(a.value_ / static_cast<T>(b), 1 / static_cast<T>(b));
  }
  template <Passive N>
  DESCENT_INLINE friend Active operator/(N a, const Active& b) {
    const T quotient = static_cast<T>(a) / b.value_;
    const T inverse = 1 / b.value_;
    if (is_regular(inverse)) [[likely]] {
      return {quotient, b.derivative_.times(inverse, true).times(-quotient, is_regular(quotient))};
    }
    return b.compose(inverse, -inverse * inverse).scaled(quotient, static_cast<T>(a));
  }

#define DESCENT_COMPOUND_ASSIGNMENT(op)                                                   \
  DESCENT_INLINE Active& operator op## = (const Active& b) { return *this = *this op b; } \
  DESCENT_INLINE Active& operator op## = (Passive auto b) { return *this = *this op b; }
  DESCENT_COMPOUND_ASSIGNMENT(+)
  DESCENT_COMPOUND_ASSIGNMENT(-)
  DESCENT_COMPOUND_ASSIGNMENT(*)
  DESCENT_COMPOUND_ASSIGNMENT(/)
#undef DESCENT_COMPOUND_ASSIGNMENT

  Active& operator++() { return *this += 1; }
  Active& operator--() { return *this -= 1; }
  Active operator++(int) { return std::exchange(*this, *this + 1); }
  Active operator--(int) { return std::exchange(*this, *this - 1); }

  // Comparisons see values alone, so a branch goes the way it does in plain numbers.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is an operator
#define DESCENT_COMPARISON(op)                                               \
  DESCENT_INLINE friend bool operator op(const Active& a, const Active& b) { \
    return a.value_ op b.value_;                                             \
  }                                                                          \
  template <Passive N>                                                       \
  DESCENT_INLINE friend bool operator op(const Active& a, N b) {             \
    using Common = std::common_type_t<T, N>;                                 \
    return static_cast<Common>(a.value_) op static_cast<Common>(b);          \
  }                                                                          \
  template <Passive N>                                                       \
  DESCENT_INLINE friend bool operator op(N a, const Active& b) {             \
    using Common = std::common_type_t<T, N>;                                 \
    return static_cast<Common>(a) op static_cast<Common>(b.value_);          \
  }
  DESCENT_COMPARISON(==)
  DESCENT_COMPARISON(!=)
  DESCENT_COMPARISON(<)
  DESCENT_COMPARISON(<=)
  DESCENT_COMPARISON(>)
  DESCENT_COMPARISON(>=)
#undef DESCENT_COMPARISON
  // NOLINTEND(bugprone-macro-parentheses)

  template <class Char, class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      const Active& a) {
    return out << a.value_;
  }

 private:
  /// This number times a constant, whose zero is exact, given the product's value.
  [[nodiscard]] DESCENT_INLINE Active scaled(T value, T factor) const {
    return {value, derivative_.times(factor, is_regular(factor))};
  }

  D derivative_{};
  T value_ = 0;
};

template <class A>
inline constexpr bool is_active = false;
template <class D>
inline constexpr bool is_active<Active<D>> = true;

template <class A>
concept ActiveNumber = is_active<std::remove_cv_t<A>>;

template <class N>
concept AnyNumber = Passive<N> || ActiveNumber<N>;

/// The active type among the arguments of a function. The others are passive, or of that type too.
template <class... Arguments>
struct ActiveAmong {};
template <class D, class... Rest>
  requires((Passive<Rest> || std::same_as<Rest, Active<D>>) && ...)
struct ActiveAmong<Active<D>, Rest...> {
  using Type = Active<D>;
};
template <Passive First, class... Rest>
struct ActiveAmong<First, Rest...> : ActiveAmong<Rest...> {};

template <class... Arguments>
using ActiveOf = typename ActiveAmong<Arguments...>::Type;

/// The value of an argument, as the plain type of the active number A.
template <class A, class Argument>
DESCENT_INLINE typename A::Value value_as(const Argument& argument) {
  if constexpr (Passive<Argument>) {
    return static_cast<typename A::Value>(argument);
  } else {
    return argument.value();
  }
}

/// The chain rule: f(a, b), given its value and its two partial derivatives.
template <class A, class B, class R = ActiveOf<A, B>, class T = typename R::Value>
DESCENT_INLINE R compose(T value, const A& a, [[maybe_unused]] std::type_identity_t<T> by_a,
                         const B& b, [[maybe_unused]] std::type_identity_t<T> by_b) {
  if constexpr (Passive<A>) {
    return b.compose(value, by_b);
  } else if constexpr (Passive<B>) {
    return a.compose(value, by_a);
  } else {
    return {value, a.compose(value, by_a).derivative() + b.compose(value, by_b).derivative()};
  }
}

}  // namespace descent::detail::ad

namespace descent {

/// The value of a number without its derivatives. What is computed from it is a constant.
template <detail::ad::AnyNumber N>
constexpr auto value_of(const N& number) {
  if constexpr (detail::ad::Passive<N>) {
    return number;
  } else {
    return number.value();
  }
}

}  // namespace descent
