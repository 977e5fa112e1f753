#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/bounds.hpp"
#include "descent/detail/differences/differences.hpp"

namespace descent {
namespace detail {

/// Calls `visit(i, differences)` for each entry of x, where `value` is `at_x`. The differences do
/// not leave the box, if any.
template <Parameter V, std::invocable<const V&> F, class Visit>
void for_each_entry(F& value, const V& x, Wide<ScalarOf<V>> at_x, const Box<ScalarOf<V>>& box,
                    const Visit& visit) {
  using T = ScalarOf<V>;
  V probe = x;
  for (Index i = 0; i < size_of(x); ++i) {
    const auto along = [&](T entry) {
      data_of(probe)[i] = entry;
      return static_cast<Wide<T>>(value(std::as_const(probe)));
    };
    Differences<T> differences{along, data_of(x)[i], at_x};
    if (box) {
      differences.lower = box.lower[i];
      differences.upper = box.upper[i];
    }
    visit(i, differences);
    data_of(probe)[i] = data_of(x)[i];
  }
}

}  // namespace detail

/// An objective whose gradient comes from central differences.
template <std::move_constructible Value>
class FiniteDifferenceObjective {
 public:
  explicit FiniteDifferenceObjective(Value value) : value_(std::move(value)) {}

  template <Parameter V>
    requires std::invocable<Value&, const V&>
  Wide<ScalarOf<V>> operator()(const V& x, V& g) const {
    return evaluate<V>({}, x, g);
  }

  /// What `minimize` calls when it has bounds.
  template <Parameter V>
  Wide<ScalarOf<V>> evaluate_within(const detail::Box<ScalarOf<V>>& box, const V& x, V& g) const {
    return evaluate(box, x, g);
  }

 private:
  template <Parameter V>
  Wide<ScalarOf<V>> evaluate(const detail::Box<ScalarOf<V>>& box, const V& x, V& g) const {
    const auto at_x = static_cast<Wide<ScalarOf<V>>>(value_(x));
    g = x;
    detail::for_each_entry(value_, x, at_x, box, [&](Index i, const auto& differences) {
      detail::data_of(g)[i] =
          static_cast<ScalarOf<V>>(detail::is_finite(at_x) ? differences.estimate().slope : at_x);
    });
    return at_x;
  }

  mutable Value value_;  // as in std::function, it may count or cache
};

/// An objective from `value(x)` alone. For n variables an evaluation calls it 2n + 1 times, and
/// more where it varies fast. Under bounds it is never called outside them.
template <std::move_constructible Value>
FiniteDifferenceObjective<Value> finite_difference(Value value) {
  return FiniteDifferenceObjective<Value>(std::move(value));
}

}  // namespace descent
