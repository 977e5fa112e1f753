#pragma once

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "descent/core/bounds.hpp"
#include "descent/derivatives/differences/gradient_estimator.hpp"
#include "descent/derivatives/wrapper.hpp"
#include "descent/support/per_thread.hpp"
#include "descent/support/setting.hpp"

// A vector of residuals is treated as one value is, with the root mean square as its size.
//
//   1. A table of differences along a short line gives the noise in f. At a large x it is measured
//      again over a shorter line, since x may be mostly offset.
//   2. Each variable's step grows until it changes f by far more than the noise, and shrinks while
//      its truncation error exceeds the noise. If f is level on one side, the slope is 0.
//   3. A run does both at its start and before a verdict. Between those, differences are one-sided
//      and corrected with the last known curvature, while their error is a small part of the slope.
//   4. From the first verdict on, differences are central wherever the run may end. Next to a
//      bound, two points on the inner side keep the second order of accuracy.

namespace descent {

struct FiniteDifferenceOptions {
  /// The distance from x of the two points for each variable, in the variable's own units. Unset,
  /// each variable gets a step that suits its size and the noise in f.
  std::optional<double> step{};
  /// How many threads call the functor at once, each for another variable. It must allow that.
  int threads = 1;
};

namespace detail {

struct DifferenceRun {
  DifferenceHistory history;
  std::vector<DifferenceHistory::Variable> variables;
  std::int64_t calls = 0;
  bool running = false;

  [[nodiscard]] DifferenceHistory::Variable variable(Index i) const {
    return i < std::ssize(variables) ? variables.data()[i] : DifferenceHistory::Variable{};
  }
};

/// Room for the samples of a function with so many rows, if that is known and fits on the stack.
template <Real T, Index Rows>
using SampleWorkspace = StackWorkspace<workspace_for<Wide<T>>(Rows > 0 && Rows <= 1024 ? Rows : 32,
                                                              Samples<T>::columns + 1, 2)>;

}  // namespace detail

/// An objective, a loss or residuals, whose derivatives come from differences of values.
template <std::move_constructible Value>
class FiniteDifferenceObjective : public detail::ValueWrapper<Value> {
 public:
  static constexpr bool estimates_gradient = true;

  explicit FiniteDifferenceObjective(Value value, const FiniteDifferenceOptions& options = {})
      : detail::ValueWrapper<Value>(std::move(value)),
        step_(options.step.value_or(0)),
        threads_(options.threads) {
    detail::at_least("finite_difference", "threads", threads_, 1);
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

  template <Parameter V, class R, class J>
  void evaluate_within(const detail::Box<ScalarOf<V>>& box, const V& x, R& r, J& jacobian) const {
    using W = Wide<ScalarOf<V>>;
    this->residuals(x, r);
    jacobian.resize(r.size(), static_cast<Eigen::Index>(detail::size_of(x)));
    const auto sample = [&](const V& at, W* values) {
      R there = detail::blank<R>();
      this->residuals(at, there);
      detail::require_shape<R>(there, "the residuals", detail::shape_as<R>(r), "before");
      std::copy_n(there.data(), there.size(), values);
    };
    const auto store = [&](Index i, const W* slopes) {
      for (Eigen::Index k = 0; k < r.size(); ++k) {
        jacobian(k, static_cast<Eigen::Index>(i)) = static_cast<ScalarOf<J>>(slopes[k]);
      }
    };
    estimate<R::MaxSizeAtCompileTime, V>(box, x, r.data(), r.size(), sample, store);
  }

  /// Between these two, the calls on this thread belong to one run and learn from each other.
  void start_run() const { (run() = {}).running = true; }
  void end_run() const { run().running = false; }
  [[nodiscard]] std::int64_t calls_in_run() const { return run().calls; }

  /// Asks for the most accurate gradient. True if evaluating again may give a better one.
  bool refine_gradient() const { return run().running && run().history.refine(); }

  /// The standard deviation of the noise in f, or 0 if it is only the rounding of the result. For
  /// residuals it is that of one residual: the root mean square over all, without any weights.
  [[nodiscard]] double value_noise() const { return run().history.noise.deviation; }
  /// A bound on the error of entry i of the last gradient. For residuals it is that of one entry of
  /// column i, in the same sense.
  [[nodiscard]] double gradient_error(Index i) const { return run().variable(i).error; }
  [[nodiscard]] double difference_step(Index i) const { return run().variable(i).step; }

 private:
  template <Parameter V, class... Batch>
  Wide<ScalarOf<V>> gradient(const detail::Box<ScalarOf<V>>& box, const V& x, V& g,
                             Batch&... batch) const {
    using T = ScalarOf<V>;
    const auto sample = [&](const V& at, Wide<T>* value) {
      *value = static_cast<Wide<T>>(this->functor()(at, batch...));
    };
    const auto store = [&](Index i, const Wide<T>* slope) {
      detail::data_of(g)[i] = static_cast<T>(*slope);
    };
    Wide<T> value = 0;
    sample(x, &value);
    if constexpr (!Real<V>) g.resize(x.rows(), x.cols());
    estimate<1, V>(box, x, &value, 1, sample, store);
    return value;
  }

  /// `sample(at, values)` writes the values at a point, and `store(i, slopes)` takes the results.
  template <Index Rows, Parameter V, class T = ScalarOf<V>>
  void estimate(const detail::Box<T>& box, const V& x, const auto* at_x, Index rows,
                detail::FunctionRef<void(const V&, Wide<ScalarOf<V>>*)> sample,
                detail::FunctionRef<void(Index, const Wide<ScalarOf<V>>*)> store) const {
    const Index size = detail::size_of(x);
    std::atomic<Index> calls = 1;  // a 32-bit processor may have no wider atomics
    const auto with_samples = [&](typename detail::DifferenceTask<T>::Job job) {
      detail::SampleWorkspace<T, Rows> workspace;
      const detail::Table<Wide<T>> value(workspace, rows);
      std::copy_n(at_x, rows, value[0]);
      V probe = x;
      Index count = 0;
      const auto at_probe = [&](Wide<T>* values) { ++count, sample(probe, values); };
      job({at_probe, detail::data_of(x), detail::data_of(probe), size, box, value[0], rows,
           workspace});
      calls += count;
    };
    auto* run = runs_.find<detail::DifferenceRun>();
    if (run != nullptr && !run->running) run = nullptr;
    if (run != nullptr) run->variables.resize(static_cast<std::size_t>(size));
    with_samples([&](const detail::Samples<T>& f) {
      detail::estimate_derivatives<T>({f, with_samples, store, step_, threads_,
                                       run != nullptr ? &run->history : nullptr,
                                       run != nullptr ? run->variables.data() : nullptr});
    });
    if (run != nullptr) run->calls += calls;
  }

  [[nodiscard]] detail::DifferenceRun& run() const { return runs_.get<detail::DifferenceRun>(); }

  double step_;
  int threads_;
  detail::PerThread runs_;
};

/// Derivatives from the values of any functor: `value(x)` for `minimize`, or `value(x, batch)` for
/// `train`. Under bounds it is never called outside them.
template <std::move_constructible Value>
FiniteDifferenceObjective<Value> finite_difference(Value value,
                                                   const FiniteDifferenceOptions& options = {}) {
  return FiniteDifferenceObjective<Value>(std::move(value), options);
}

}  // namespace descent
