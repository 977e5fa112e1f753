#pragma once

#include <concepts>
#include <optional>
#include <utility>

#include "descent/core/bounds.hpp"
#include "descent/derivatives/differences/gradient_estimator.hpp"
#include "descent/derivatives/differences/residual_samples.hpp"
#include "descent/derivatives/wrapper.hpp"
#include "descent/support/per_thread.hpp"
#include "descent/support/setting.hpp"

namespace descent {

struct FiniteDifferenceOptions {
  /// The distance from x of the two points for each variable, in the variable's own units. Unset,
  /// each variable gets a step that suits its size and the noise in f.
  std::optional<double> step{};
};

/// An objective, a loss or residuals, whose derivatives come from differences of values.
template <std::move_constructible Value>
class FiniteDifferenceObjective : public detail::ValueWrapper<Value> {
 public:
  static constexpr bool estimates_gradient = true;

  explicit FiniteDifferenceObjective(Value value, const FiniteDifferenceOptions& options = {})
      : detail::ValueWrapper<Value>(std::move(value)), step_(options.step.value_or(0)) {
    if (options.step) detail::checked("finite_difference", {"step", step_, range::positive});
  }

  /// From `value(x)`.
  template <Parameter V>
    requires std::invocable<Value&, const V&>
  Wide<ScalarOf<V>> operator()(const V& x, V& g) const {
    return gradient<V>({}, x, g);
  }

  /// From `value(x, batch)`.
  template <Parameter V, class Batch>
    requires std::invocable<Value&, const V&, Batch&>
  Wide<ScalarOf<V>> operator()(const V& x, Batch&& batch, V& g) const {
    return gradient<V>({}, x, g, batch);
  }

  /// From a `value(x)` that returns a vector. It sizes both results.
  template <Parameter V, class R, class J>
    requires detail::JacobianOutputs<R, J> && std::invocable<Value&, const V&>
  void operator()(const V& x, R& r, J& jacobian) const {
    evaluate_within<V>({}, x, r, jacobian);
  }

  // The rest is for the drivers.

  template <Parameter V>
  Wide<ScalarOf<V>> evaluate_within(const detail::Box<ScalarOf<V>>& box, const V& x, V& g) const {
    return gradient(box, x, g);
  }

  template <Parameter V, class Batch>
    requires std::invocable<Value&, const V&, Batch&>
  Wide<ScalarOf<V>> evaluate_within(const detail::Box<ScalarOf<V>>& box, const V& x, Batch& batch,
                                    V& g) const {
    return gradient(box, x, g, batch);
  }

  /// The steps are chosen on one weighted sum of the residuals.
  template <Parameter V, class R, class J>
  void evaluate_within(const detail::Box<ScalarOf<V>>& box, const V& x, R& r, J& jacobian) const {
    this->residuals(x, r);
    jacobian.resize(r.size(), static_cast<Eigen::Index>(detail::size_of(x)));
    V probe = x;
    detail::ResidualSamples samples(r, detail::data_of(x), detail::data_of(probe), jacobian.cols());
    const auto sample = [&] {
      return samples.add([&](R& at) { this->residuals(std::as_const(probe), at); });
    };
    const detail::Samples<ScalarOf<V>> f{
        sample, detail::data_of(x), detail::data_of(probe), jacobian.cols(),
        box,    samples.sum(r),     samples.magnitude()};
    if (!detail::is_finite(f.value))
      return void(jacobian.setConstant(static_cast<ScalarOf<J>>(f.value)));
    estimate(f, false,
             [&](Index i, const auto& points) { samples.write_column(f, i, points, jacobian); });
  }

  /// Between these two, the calls on this thread belong to one run and learn from each other.
  void start_run() const { (history() = {}).running = true; }
  void end_run() const { history().running = false; }

  /// Asks for the most accurate gradient. True if evaluating again may give a better one.
  bool refine_gradient() const { return history().refine(); }

  /// The standard deviation of the noise in f, or 0 if it is only rounding.
  [[nodiscard]] double value_noise() const { return history().last_noise; }
  [[nodiscard]] double gradient_error(Index i) const { return history().variable(i).error; }
  [[nodiscard]] double difference_step(Index i) const { return history().variable(i).step; }

 private:
  template <Parameter V, class... Batch>
  Wide<ScalarOf<V>> gradient(const detail::Box<ScalarOf<V>>& box, const V& x, V& g,
                             Batch&... batch) const {
    using T = ScalarOf<V>;
    V probe = x;
    const auto sample = [&] {
      return static_cast<Wide<T>>(this->functor()(std::as_const(probe), batch...));
    };
    const detail::Samples<T> f{
        sample, detail::data_of(x), detail::data_of(probe), detail::size_of(x), box, sample()};
    if constexpr (!Real<V>) g.resize(x.rows(), x.cols());
    T* const slopes = detail::data_of(g);
    if (detail::is_finite(f.value)) {
      estimate(f, true, [&](Index i, const auto& p) { slopes[i] = static_cast<T>(p.slope); });
    } else {
      std::fill_n(slopes, f.size, static_cast<T>(f.value));
    }
    return f.value;
  }

  template <Real T, class Store>
  void estimate(const detail::Samples<T>& f, bool uses_curvature, const Store& store) const {
    auto* const run = histories_.find<detail::DifferenceRun>();
    if (run == nullptr || !run->running) {
      return detail::estimate_gradient<T>(f, step_, store, nullptr, nullptr, uses_curvature);
    }
    run->variables.resize(static_cast<std::size_t>(f.size));
    detail::estimate_gradient<T>(f, step_, store, run, run->variables.data(), uses_curvature);
  }

  [[nodiscard]] detail::DifferenceRun& history() const {
    return histories_.get<detail::DifferenceRun>();
  }

  double step_;
  detail::PerThread histories_;
};

/// Derivatives from the values of any functor: `value(x)` for `minimize`, or `value(x, batch)` for
/// `train`. Under bounds it is never called outside them.
template <std::move_constructible Value>
FiniteDifferenceObjective<Value> finite_difference(Value value,
                                                   const FiniteDifferenceOptions& options = {}) {
  return FiniteDifferenceObjective<Value>(std::move(value), options);
}

}  // namespace descent
