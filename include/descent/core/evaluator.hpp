#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "descent/core/regularizer.hpp"
#include "descent/core/result.hpp"
#include "descent/support/function_ref.hpp"

// A problem as arrays of numbers. What is written against it compiles once for each scalar type,
// whatever the types of x and of the objective.

namespace descent::detail {

/// A point in the memory that the objective reads and writes.
template <Real T>
struct Point {
  T* x = nullptr;
  T* g = nullptr;
  Wide<T> value = 0;
  Wide<T> gradient_norm = 0;  ///< NaN if the gradient is not finite

  [[nodiscard]] PointView<T> view() const { return {x, g, value}; }
};

/// What an objective knows of the error in its estimate of one entry of the gradient.
template <Real T>
struct EntryAccuracy {
  T error = 0;
  T difference_step = 0;  ///< 0 for an exact gradient
};

/// The one way to the objective. It counts the calls, and refuses any past a limit, so that no loop
/// can outlive the limits. It holds two points: the iterate, and a trial that may replace it.
template <Real T>
class Evaluator {
  using W = Wide<T>;

 public:
  using Poll = FunctionRef<std::optional<Stop>()>;

  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;

  /// Makes room for the trial, and points both points at their arrays, which a rule's step moves.
  virtual void bind() = 0;

  [[nodiscard]] std::int64_t evaluations() const { return evaluations_; }
  [[nodiscard]] bool is_at_limit() const { return evaluations_ >= max_evaluations_; }
  /// The one that has been reached.
  [[nodiscard]] Stop limit() const { return limit_; }

  /// `poll` may end the run between two evaluations.
  void poll_with(Poll poll) { poll_ = poll; }
  /// Until the next evaluation, for a caller that has asked the callbacks itself.
  void skip_poll() { polled_at_ = evaluations_; }

  bool can_evaluate() {
    const bool is_due = !is_at_limit() && std::exchange(polled_at_, evaluations_) != evaluations_;
    if (poll_ && is_due) {
      if (const std::optional<Stop> stop = (*poll_)()) interrupt(*stop);
    }
    return !is_at_limit();
  }

  /// What is minimized, at `trial.x`. Nothing if a limit has been reached.
  std::optional<PointView<T>> evaluate() {
    if (!can_evaluate()) return std::nullopt;
    call_at_trial();
    if (bounds) zero_blocked_infinities(bounds, trial.x, trial.g, size);
    return regularizer_ != nullptr ? regularizer_->at_trial(trial.view()) : trial.view();
  }

  /// Sets `trial.x` to the iterate + length d, projected into the box, unless that overflows.
  DESCENT_NOINLINE bool place_trial(const T* d, T length) {
    for (Index i = 0; i < size; ++i) {
      const T x = iterate.x[i] + product(length, d[i]);
      if (!is_finite(x)) return false;
      trial.x[i] = std::clamp(x, box.lowest(i), box.highest(i));
    }
    return true;
  }

  DESCENT_NOINLINE std::optional<PointView<T>> evaluate_along(const T* d, T length) {
    return place_trial(d, length) ? evaluate() : std::nullopt;
  }

  /// Whether that point, for a length of 1, differs from the iterate.
  [[nodiscard]] DESCENT_NOINLINE bool moves_by(const T* d) const {
    for (Index i = 0; i < size; ++i) {
      const T x = iterate.x[i];
      if (std::clamp(x + d[i], box.lowest(i), box.highest(i)) != x) return true;
    }
    return false;
  }

  /// What is minimized, at the iterate with entry i replaced.
  DESCENT_NOINLINE std::optional<PointView<T>> evaluate_with(Index i, T entry) {
    std::copy_n(iterate.x, size, trial.x);
    trial.x[i] = entry;
    return evaluate();
  }

  DESCENT_NOINLINE std::optional<PointView<T>> evaluate_again() {
    std::copy_n(iterate.x, size, trial.x);
    return evaluate();
  }

  /// Makes the trial the iterate, given its gradient's norm.
  void accept(W gradient_norm) {
    exchange_points();
    iterate.value = trial.value;
    iterate.gradient_norm = gradient_norm;
    if (regularizer_ != nullptr) measure_iterate();
  }

  /// The iterate, with the value and the gradient of what is minimized.
  [[nodiscard]] PointView<T> here() const {
    return regularizer_ != nullptr ? regularized_ : iterate.view();
  }

  /// Brings `here()` and the gradient's norm up to date with the iterate.
  DESCENT_NOINLINE void measure_iterate() {
    zero_blocked_infinities(bounds, iterate.x, iterate.g, size);
    if (regularizer_ != nullptr) regularized_ = regularizer_->at_iterate(iterate.view());
    iterate.gradient_norm = gradient_norm(here());
  }

  /// The largest entry that no bound blocks, or NaN if any is not finite.
  [[nodiscard]] DESCENT_NOINLINE W gradient_norm(const PointView<T>& point) const {
    T largest = 0;
    for (Index i = 0; i < size; ++i) {
      if (!is_finite(point.g[i])) return not_a_number();
      if (!box.blocks(i, point.x[i], point.g[i]))
        largest = (std::max)(largest, std::abs(point.g[i]));
    }
    return largest;
  }

  [[nodiscard]] bool is_frozen(Index i) const {
    return regularizer_ != nullptr && regularizer_->is_frozen(i);
  }

  /// Switches an estimated gradient to its most accurate form. Returns whether that changes it.
  virtual bool refine_gradient() = 0;
  /// The standard deviation of the noise in f, or 0 if the objective does not report one.
  [[nodiscard]] virtual W value_noise() const = 0;
  [[nodiscard]] virtual EntryAccuracy<T> accuracy(Index i) const = 0;

  [[nodiscard]] bool estimates_gradient() const {
    return size > 0 && accuracy(0).difference_step > 0;
  }

  /// Tells the result which variables run away, in place of any that it was told before.
  virtual void record_runaway(FunctionRef<bool(Index)> runs_away) = 0;

  /// While it lives, what is minimized includes the penalties of these segments. It binds the
  /// evaluator and measures the iterate.
  class Regularization {
   public:
    DESCENT_COLD Regularization(Evaluator& f, const Segments<T>& segments)
        : f_(f), outer_(f.regularizer_) {
      if (Regularizer<T>::is_needed(segments))
        own_.emplace(f.workspace, segments, f.bounds, f.size);
      f.bind();
      f.use(own_ ? &*own_ : nullptr);
      f.measure_iterate();
    }
    Regularization(const Regularization&) = delete;
    Regularization& operator=(const Regularization&) = delete;
    DESCENT_NOINLINE ~Regularization() { f_.use(outer_); }

   private:
    Evaluator& f_;
    Regularizer<T>* outer_;
    std::optional<Regularizer<T>> own_;
  };

  const Index size;
  const Box<T> bounds;
  const bool computes_gradient;  ///< the library does, so it is not the user's mistake
  bool has_tolerance;
  W tolerance;        ///< the caller's, on the gradient
  T x_tolerance = 0;  ///< the caller's, or 0
  Workspace& workspace;
  Box<T> box = bounds;  ///< the bounds, or under l1 the iterate's orthant within them
  Point<T> iterate;
  Point<T> trial;

 protected:
  Evaluator(Workspace& memory, Index count, const Box<T>& limits, std::int64_t max_evaluations,
            const std::optional<double>& gradient_tolerance, bool is_computed)
      : size(count),
        bounds(limits),
        computes_gradient(is_computed),
        has_tolerance(gradient_tolerance.has_value()),
        tolerance(gradient_tolerance.value_or(0)),
        workspace(memory),
        max_evaluations_(max_evaluations) {}
  ~Evaluator() = default;

  /// Calls the objective, and sets the trial's value and gradient.
  virtual void call_at_trial() = 0;
  virtual void exchange_points() = 0;

  DESCENT_INLINE void count_evaluation() { ++evaluations_; }

  void interrupt(Stop reason) {
    max_evaluations_ = evaluations_;
    limit_ = reason;
  }

 private:
  void use(Regularizer<T>* regularizer) {
    regularizer_ = regularizer;
    box = regularizer != nullptr ? regularizer->box() : bounds;
  }

  std::int64_t evaluations_ = 0;
  std::int64_t max_evaluations_;
  std::int64_t polled_at_ = 0;
  Stop limit_ = Stop::max_evaluations;
  std::optional<Poll> poll_;
  Regularizer<T>* regularizer_ = nullptr;
  PointView<T> regularized_{};
};

}  // namespace descent::detail
