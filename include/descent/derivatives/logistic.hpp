#pragma once

#include <Eigen/Core>
#include <cmath>
#include <optional>
#include <type_traits>

#include "descent/derivatives/autodiff/traits.hpp"
#include "descent/support/errors.hpp"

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
  using std::exp, std::log1p;
  if (v.size() == 0) return -detail::hidden_infinity<T>();
  // An expression is evaluated once, and a block of a matrix is read in place.
  const typename Eigen::internal::nested_eval<E, Eigen::Dynamic>::type& nested = v.derived();
  const Eigen::internal::evaluator<std::remove_cvref_t<decltype(nested)>> entries(nested);
  const auto entry = [&](Index k) {
    const Index column = E::ColsAtCompileTime == 1 ? 0 : k / v.rows();
    return static_cast<Result>(entries.coeff(k - (column * v.rows()), column));
  };
  Index largest = 0;
  T shift = value_of(entry(0));
  for (Index k = 1; k < v.size(); ++k) {
    const T value = value_of(entry(k));
    if (value > shift || detail::is_nan(value)) largest = k, shift = value;
  }
  if (!detail::is_finite(shift)) return entry(largest);
  // The largest term less 1 is 0, with a slope of 1. Without the 1, small terms keep their digits.
  Result sum = entry(largest) - shift;
  for (Index k = 0; k < v.size(); ++k) {
    if (k != largest) sum += exp(entry(k) - shift);
  }
  return shift + log1p(sum);
}

/// log(Σ w exp(v)), for weights of v's shape. Unlike log_sum_exp(w.log() + v), it has its
/// derivative by a weight of 0.
template <class E, class W>
auto log_sum_exp(const Eigen::DenseBase<E>& v, const Eigen::DenseBase<W>& w) {
  using Result = detail::ad::Fractional<decltype(typename E::Scalar() * typename W::Scalar())>;
  using T = decltype(value_of(Result()));
  using std::exp, std::log;
  const bool are_vectors = E::IsVectorAtCompileTime && W::IsVectorAtCompileTime;
  if (are_vectors ? v.size() != w.size() : v.rows() != w.rows() || v.cols() != w.cols()) {
    detail::reject({"log_sum_exp: the values are ", v.rows(), " x ", v.cols(),
                    ", but the weights are ", w.rows(), " x ", w.cols()});
  }
  const auto& all_values = v.eval();
  const auto& all_weights = w.eval();
  const auto values = all_values.reshaped();
  const auto weights = all_weights.reshaped();
  std::optional<T> largest;
  for (Index k = 0; k < v.size(); ++k) {
    const T value = value_of(static_cast<Result>(values(k)));
    if (weights(k) != 0 && detail::is_finite(value) && (!largest || value > *largest))
      largest = value;
  }
  const T shift = largest.value_or(0);
  Result sum = 0;
  for (Index k = 0; k < v.size(); ++k) {
    const auto weight = static_cast<Result>(weights(k));
    const Result exponent = static_cast<Result>(values(k)) - shift;
    if (weight != 0) {
      sum += weight * exp(exponent);
    } else if constexpr (!detail::ad::Passive<Result>) {
      sum += weight.compose(0, std::exp(value_of(exponent)));  // 0 even if the slope overflows
    }
  }
  return Result(shift + log(sum));
}

/// Of each column for `scores.colwise()`, and of each row for `scores.rowwise()`.
template <class E, int Direction>
auto log_sum_exp(const Eigen::VectorwiseOp<E, Direction>& vectors) {
  constexpr auto direction = static_cast<Eigen::DirectionType>(Direction);
  const auto& scores = vectors._expression().eval();
  using Sums = typename decltype(vectors.sum())::PlainObject;
  detail::ad::WithScalar<Sums, detail::ad::Fractional<typename E::Scalar>> result;
  result.resize(scores.template subVectors<direction>());
  for (Index k = 0; k < result.size(); ++k) {
    result[k] = log_sum_exp(scores.template subVector<direction>(k));
  }
  return result;
}

template <detail::ad::AnyNumber... N>
  requires(sizeof...(N) > 0)
auto log_sum_exp(const N&... numbers) {
  using Result = detail::ad::Fractional<decltype((numbers + ...))>;
  const Result entries[] = {static_cast<Result>(numbers)...};
  return log_sum_exp(Eigen::Array<Result, sizeof...(N), 1>::Map(entries));
}

}  // namespace descent
