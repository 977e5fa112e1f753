#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/core/parameters.hpp"

namespace descent::detail {

/// A user's functor inside an objective that computes its derivatives.
template <std::move_constructible Value>
class ValueWrapper {
 public:
  static constexpr bool computes_gradient = true;

  explicit ValueWrapper(Value value) : value_(std::move(value)) {}

  /// The functor's state for a checkpoint.
  template <class Keep>
    requires requires(std::unwrap_reference_t<Value>& value, Keep& keep) { value.remember(keep); }
  void remember(Keep&& keep) const {
    functor().remember(keep);
  }

  /// The result of a functor that returns a vector, without its derivatives.
  template <Parameter V, Parameter R>
  void residuals(const V& x, R& r) const {
    evaluate_into(r, value_(x).matrix().template cast<ScalarOf<R>>(), "the residuals");
  }

  /// For use in decltype: what the functor returns for plain parameters.
  template <Parameter V>
  std::invoke_result_t<Value&, const V&> residual_type(const V& x) const;

 protected:
  [[nodiscard]] std::unwrap_reference_t<Value>& functor() const { return value_; }

 private:
  mutable Value value_;  // as in std::function, it may count or cache
};

/// Eigen matrices that can hold residuals and their Jacobian.
template <class R, class J>
concept JacobianOutputs = Parameter<R> && Parameter<J> && !Real<R> && !Real<J>;

}  // namespace descent::detail
