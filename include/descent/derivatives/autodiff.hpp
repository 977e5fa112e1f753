#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/derivatives/autodiff/modes.hpp"
#include "descent/derivatives/wrapper.hpp"
#include "descent/support/per_thread.hpp"

namespace descent {

/// A number with its derivatives: the scalar that `autodiff` passes for parameters of type V.
template <Parameter V>
using Dual =
    std::conditional_t<detail::ad::is_small<V>, detail::ad::Forward<V>, detail::ad::Reverse<V>>;

/// V with Dual entries: what the functor of `autodiff` receives.
template <Parameter V>
using DualParameters = detail::ad::WithScalar<V, Dual<V>>;

/// An objective, a loss or residuals, whose derivatives come from automatic differentiation.
template <std::move_constructible Value>
class AutoDiffObjective : public detail::ValueWrapper<Value> {
 public:
  using detail::ValueWrapper<Value>::ValueWrapper;

  /// From `value(x)`.
  template <Parameter V>
  ScalarOf<V> operator()(const V& x, V& g) const {
    return differentiate(x, g);
  }

  /// From `value(x, batch)`.
  template <Parameter V, class Batch>
    requires std::invocable<Value&, const DualParameters<V>&, Batch&>
  ScalarOf<V> operator()(const V& x, Batch&& batch, V& g) const {
    return differentiate(x, g, batch);
  }

  /// From a `value(x)` that returns a vector. It sizes both results.
  template <Parameter V, class R, class J>
    requires detail::JacobianOutputs<R, J> &&
             std::invocable<Value&, const detail::ad::WithScalar<V, detail::ad::Forward<V>>&>
  void operator()(const V& x, R& r, J& jacobian) const {
    detail::ad::forward_passes(
        x, [&](const auto& variables, detail::ad::Stamp stamp, Index first, Index count) {
          const auto store = [&](const auto& result) {
            if (first == 0) {
              detail::resize(r, detail::checked_shape<R>(result, "the residuals"));
              jacobian.resize(r.size(), detail::size_of(x));
            }
            detail::require_shape<R>(result, "the residuals", detail::shape_as<R>(r), "before");
            const Eigen::internal::evaluator<std::remove_cvref_t<decltype(result)>> entries(result);
            for (Index i = 0; i < r.size(); ++i) {
              const detail::ad::Forward<V> entry =
                  result.cols() == 1 ? entries.coeff(i, 0) : entries.coeff(0, i);
              detail::ad::require_own(entry.derivative().stamp(), stamp);
              r.data()[i] = entry.value();
              const auto slopes = entry.derivative().entries();
              for (Index k = 0; k < count; ++k) jacobian(i, first + k) = slopes.data()[k];
            }
          };
          store(this->functor()(variables));
        });
  }

  /// For use in decltype: what the functor returns. For a small V it takes the one type that both
  /// gradients and Jacobians use, so that the functor is instantiated only once.
  template <Parameter V>
  std::invoke_result_t<Value&,
                       const std::conditional_t<detail::ad::is_small<V>, DualParameters<V>, V>&>
  residual_type(const V& x) const;

 private:
  template <Parameter V, class... Batch>
  ScalarOf<V> differentiate(const V& x, V& g, Batch&... batch) const {
    // Any Eigen matrix converts to any other, so only the result shows if the functor is generic.
    constexpr bool generic =
        requires(Value& value, const DualParameters<V>& duals, Batch&... rest) {
          requires !Number<std::remove_cvref_t<decltype(value(duals, rest...))>>;
          { value(duals, rest...) } -> std::convertible_to<Dual<V>>;
        };
    constexpr bool other_result =
        !generic && requires(Value& value, const DualParameters<V>& duals, Batch&... rest) {
          requires !Number<std::remove_cvref_t<decltype(value(duals, rest...))>>;
        };
    static_assert(
        !other_result,
        "descent: the functor of autodiff must return one real number: reduce a vector "
        "with sum() or squaredNorm(), or pass it to descent::least_squares, and a complex "
        "number with real() or norm(z)");
    static_assert(
        generic || other_result,
        "descent: the functor of autodiff must be generic in its scalar type: write "
        "[](const auto& x) with no `-> double`, or use descent::finite_difference. If its "
        "body has an error, fix that first");
    if constexpr (generic) {
      const auto f = [&](const DualParameters<V>& duals) DESCENT_INLINE_LAMBDA -> Dual<V> {
        return this->functor()(duals, batch...);
      };
      if constexpr (!Real<V>) g.resize(x.rows(), x.cols());
      if constexpr (detail::ad::is_small<V>) {
        return detail::ad::forward_gradient(f, x, g);
      } else {
        return tapes_.get<detail::ad::ReverseMode<V>>().gradient(f, x, g);
      }
    } else {
      return 0;
    }
  }

  detail::PerThread tapes_;
};

/// Exact derivatives of a functor that takes any scalar type: `value(x)` for `minimize`, or
/// `value(x, batch)` for `train`. A gradient calls it once.
template <std::move_constructible Value>
AutoDiffObjective<Value> autodiff(Value value) {
  return AutoDiffObjective<Value>(std::move(value));
}

/// A function for use inside `autodiff`, from a function of plain numbers and its derivative with
/// respect to each argument. All of them take the same arguments.
template <std::copy_constructible F, std::copy_constructible... Partials>
auto differentiable(F f, Partials... partials) {
  return [=]<class... Arguments>(const Arguments&... arguments) {
    static_assert(sizeof...(Arguments) == sizeof...(Partials),
                  "descent: differentiable needs one derivative for each argument");
    if constexpr ((detail::ad::Passive<Arguments> && ...)) {
      return f(arguments...);
    } else {
      using Active = detail::ad::ActiveOf<Arguments...>;
      const auto call = [&](const auto& function) {
        return static_cast<typename Active::Value>(function(value_of(arguments)...));
      };
      const auto value = call(f);
      Active sum = 0;
      const auto add = [&]<class Argument>(const Argument& argument, const auto& partial) {
        if constexpr (!detail::ad::Passive<Argument>) sum += argument.compose(value, call(partial));
      };
      (add(arguments, partials), ...);
      return Active(value, sum.derivative());
    }
  };
}

}  // namespace descent
