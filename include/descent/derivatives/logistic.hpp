#pragma once

#include <Eigen/Core>
#include <cmath>
#include <type_traits>

#include "descent/derivatives/autodiff/traits.hpp"

// The functions that a cross-entropy is made of. They do not overflow, and have no kinks.

namespace descent {
namespace detail::ad {

/// N, or double for an integer.
template <AnyNumber N>
using Fractional = std::conditional_t<std::is_integral_v<N>, double, N>;

/// The sigmoid of x, given e = exp(-|x|).
template <Real T>
DESCENT_INLINE T sigmoid_from(T x, T e) {
  return (x < 0 ? e : 1) / (1 + e);
}

}  // namespace detail::ad

/// log(1 + exp(z)). The cross-entropy of a score z and a label y is softplus(z) - y z.
template <detail::ad::AnyNumber N>
DESCENT_INLINE detail::ad::Fractional<N> softplus(const N& z) {
  const auto x = value_of(detail::ad::Fractional<N>(z));
  const auto e = std::exp(-std::abs(x));
  const auto y = (x < 0 ? 0 : x) + std::log1p(e);
  if constexpr (detail::ad::Passive<N>) {
    return y;
  } else {
    return z.compose(y, detail::ad::sigmoid_from(x, e));
  }
}

/// 1 / (1 + exp(-z))
template <detail::ad::AnyNumber N>
DESCENT_INLINE detail::ad::Fractional<N> sigmoid(const N& z) {
  const auto x = value_of(detail::ad::Fractional<N>(z));
  const auto e = std::exp(-std::abs(x));
  const auto y = detail::ad::sigmoid_from(x, e);
  if constexpr (detail::ad::Passive<N>) {
    return y;
  } else {
    return z.compose(y, e / ((1 + e) * (1 + e)));
  }
}

/// Of each entry. Like Eigen's own functions, these return an expression that refers to z.
template <class E>
auto softplus(const Eigen::DenseBase<E>& z) {
  return z.derived().unaryExpr([](const typename E::Scalar& entry) { return softplus(entry); });
}
template <class E>
auto sigmoid(const Eigen::DenseBase<E>& z) {
  return z.derived().unaryExpr([](const typename E::Scalar& entry) { return sigmoid(entry); });
}

/// log(Σ exp(v)) over all entries. The cross-entropy of scores v and a class k is that less v[k].
template <class E>
detail::ad::Fractional<typename E::Scalar> log_sum_exp(const Eigen::DenseBase<E>& v) {
  using Result = detail::ad::Fractional<typename E::Scalar>;
  using T = decltype(value_of(Result()));
  using std::exp, std::expm1, std::log1p;
  const auto& entries = v.derived().template cast<Result>().eval();
  if (entries.size() == 0) return -detail::hidden_infinity<T>();
  const Result* const first = entries.data();
  const Result* const last = first + entries.size();
  const Result* largest = first;
  for (const Result* entry = first; entry != last; ++entry) {
    if (*entry > *largest || detail::is_nan(value_of(*entry))) largest = entry;
  }
  const T shift = value_of(*largest);
  if (!detail::is_finite(shift)) return *largest;
  // Without the 1 of the largest term, the sum keeps the digits of the small ones.
  Result sum = expm1(*largest - shift);
  for (const Result* entry = first; entry != last; ++entry) {
    if (entry != largest) sum += exp(*entry - shift);
  }
  return shift + log1p(sum);
}

template <detail::ad::AnyNumber... N>
  requires(sizeof...(N) > 0)
auto log_sum_exp(const N&... numbers) {
  using Result = detail::ad::Fractional<decltype((numbers + ...))>;
  const Result entries[] = {static_cast<Result>(numbers)...};
  return log_sum_exp(Eigen::Array<Result, sizeof...(N), 1>::Map(entries));
}

}  // namespace descent
