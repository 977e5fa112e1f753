#pragma once

#include <algorithm>
#include <utility>

#include "descent/core/bounds.hpp"
#include "descent/step/optimizer.hpp"
#include "descent/support/exceptions.hpp"

namespace descent::detail {

/// The rate of the next step, or NaN for an optimizer that does not tell.
template <Optimizer O>
double learning_rate_of([[maybe_unused]] const O& optimizer) {
  if constexpr (requires { optimizer.learning_rate(); }) {
    return optimizer.learning_rate();
  } else {
    return not_a_number();
  }
}

/// A reference to a built-in optimizer's plan, or a new one from what another tells of its options.
template <Optimizer O, Real T = ScalarOf<ParametersOf<O>>>
decltype(auto) plan_of([[maybe_unused]] const O& optimizer) {
  if constexpr (BuiltInOptimizer<O>) {
    return std::as_const(Access::engine(optimizer).plan);
  } else if constexpr (requires { StepOptions(optimizer.step_options()); }) {
    return Plan<T>("the optimizer", optimizer.step_options(), 0);
  } else {
    return Plan<T>(0);
  }
}

/// The view of x for all phases of a step. Only a commit writes to it, and its x is not const.
template <Parameter V>
View<ScalarOf<V>> view_for_step(const V& x) {
  return {const_cast<ScalarOf<V>*>(data_of(x))};  // NOLINT(*-const-cast)
}

/// A driver's step on a dense gradient. Beside updating x it projects it into the box, keeps the
/// previous x, sets g to 0 and updates an average. A built-in optimizer does all that in one pass.
template <Optimizer O>
class DenseStep {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;
  static constexpr Extent extent = extent_of<V>;
  /// A dynamic x is swapped with `previous_`. Their frozen entries are always equal.
  static constexpr bool swaps = fixed_size<V> == Eigen::Dynamic;

 public:
  /// x must be inside the box.
  DESCENT_INLINE DenseStep(O& optimizer, const Box<T>& box, const V& x)
      : optimizer_(optimizer),
        box_(box),
        previous_(copy_on_huge_pages(x)),
        plan_(plan_of(optimizer)) {}

  [[nodiscard]] DESCENT_INLINE const Plan<T>& plan() const { return plan_; }

  /// The scan of g that serves both the driver's tests and the step. The residual leaves out
  /// blocked entries only if `projected`. `last` is the measure of the gradient before.
  [[nodiscard]] DESCENT_INLINE Magnitude<T> measure(
      const V& x, const V& g, bool projected,
      [[maybe_unused]] const Magnitude<T>& last = {}) const {
    const bool needs_box = box_ && (projected || plan().needs_norm());
    if (plan().has_scan_options()) return measure_with_options(x, g, needs_box ? box_ : Box<T>{});
    if (!needs_box) return scan_gradient<extent>(data_of(g), size_of(g));
    const Run<T> whole{
        0, size_of(x), view_for_step(x).data, data_of(g), plan().segments().first, nullptr};
    if constexpr (fixed_size<V> == Eigen::Dynamic) {
      if (whole.count >= worth_scanning_in_parts && last.residual == last.largest)
        return scan_with_x_near_largest(whole, box_);
    }
    return scan_with_x<T, extent>({&whole, 1}, box_);
  }

  /// The norm that `clip_norm` uses.
  [[nodiscard]] Wide<T> euclidean_norm(const V& x, const V& g) const {
    return detail::euclidean_norm<extent>(plan(), operands(x, g), box_);
  }

  /// Why a step on this g, which is not finite, would be refused.
  [[nodiscard]] Refusal refusal(const V& x, const V& g) const {
    return find_non_finite(plan().segments(), operands(x, g));
  }

  /// `size` is the measure of g. After a refusal, x and g are as they were.
  DESCENT_INLINE Refusal operator()(V& x, V& g, const Magnitude<T>& size, T* average = nullptr,
                                    T average_weight = 0,
                                    [[maybe_unused]] PreparePenalty<T> prepare_penalty = nullptr) {
    if constexpr (BuiltInOptimizer<O>) {
      if (!swaps) previous_ = x;
      if (!is_overflow_safe(size.largest) ||
          !Access::engine(optimizer_)
               .template try_plain_step<Operation::driver_work>(
                   data_of(x), data_of(g), shape_as<V>(x), false, work(g, average, average_weight)))
          [[unlikely]] {
        if (const Refusal refused =
                step_in_phases(x, g, size, work(g, average, average_weight), prepare_penalty))
          return refused;
      }
      if constexpr (swaps) std::swap(x, previous_);
      return {};
    } else {
      return step_in_passes(x, g, average, average_weight);
    }
  }

  /// False for a schedule, and where that is unknown.
  [[nodiscard]] bool has_constant_rate() const {
    if constexpr (BuiltInOptimizer<O>) return Access::engine(optimizer_).has_constant_rate();
    return false;
  }

  /// After x was changed from outside.
  void start_from(const V& x) { previous_ = x; }

  /// x before the last step.
  [[nodiscard]] const V& previous() const { return previous_; }

  /// Whether the last step changed x. The search starts at the entry that moved last time.
  [[nodiscard]] DESCENT_INLINE bool moved(const V& x) {
    if constexpr (extent == Extent::few)
      return !std::equal(data_of(x), data_of(x) + size_of(x), data_of(previous_));
    if (size_of(x) > 0 && data_of(x)[last_moved_] != data_of(previous_)[last_moved_]) return true;
    const T* const end = data_of(x) + size_of(x);
    const T* const found = std::mismatch(data_of(x), end, data_of(previous_)).first;
    if (found != end) last_moved_ = found - data_of(x);
    return found != end;
  }

 private:
  static Operands<T> operands(const V& x, const V& g) {
    return {view_for_step(x), shape_as<V>(x), data_of(g)};
  }

  [[nodiscard]] DESCENT_NOINLINE Magnitude<T> measure_with_options(const V& x, const V& g,
                                                                   const Box<T>& box) const {
    if constexpr (BuiltInOptimizer<O>) {
      const auto& engine = Access::engine(optimizer_);
      return engine.scans.measure(plan(),
                                  engine.adjacent(view_for_step(x), shape_as<V>(x), data_of(g)),
                                  box, plan().needs_norm(), true);
    } else {
      return detail::measure<extent>(plan(), operands(x, g), box, plan().needs_norm(), true);
    }
  }

  DESCENT_INLINE DriverWork<T> work(V& g, T* average, T average_weight) {
    return {box_, swaps ? data_of(previous_) : nullptr, data_of(g), average, average_weight};
  }

  DESCENT_NOINLINE Refusal step_in_phases(V& x, V& g, const Magnitude<T>& size,
                                          const DriverWork<T>& work,
                                          PreparePenalty<T> prepare_penalty) {
    auto& engine = Access::engine(optimizer_);
    const Refusal refusal =
        engine.step(engine.adjacent(view_for_step(x), shape_as<V>(x), data_of(g), prepare_penalty),
                    &size, work);
    if (refusal || !plan().any_frozen()) return refusal;
    plan_.for_each_segment(0, size_of(g), [&](Index first, Index last, const Segment<T>& segment) {
      if (segment.frozen) std::fill(data_of(g) + first, data_of(g) + last, T{0});
    });
    return {};
  }

  Refusal step_in_passes(V& x, V& g, T* average, T average_weight) {
    const auto passes = passes_over(x);
    // The optimizer does not know the box, so its clipping would count blocked entries.
    if (box_ && plan().needs_norm()) {
      passes.map([&](const auto& at) DESCENT_INLINE_LAMBDA {
        at.set(data_of(g), box_.projected_gradient(at, at(data_of(x)), at(data_of(g))));
      });
    }
    previous_ = x;
    const auto error = catching<NonFiniteGradient>([&] { optimizer_.step(x, std::as_const(g)); });
    require_shape<V>(x, "x after the optimizer's step", shape_as<V>(previous_), "the x before it");
    if (const Index bad = error ? (std::max)(error->index(), Index{0}) : first_non_finite(x);
        bad >= 0) {
      x = previous_;
      return {bad, true};
    }
    const DriverWork<T> after{box_, data_of(x), data_of(g), average, average_weight};
    passes.map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      after.finish(at, at(data_of(previous_)), at(data_of(x)));
    });
    return {};
  }

  O& optimizer_;
  const Box<T> box_;
  V previous_;
  Index last_moved_ = 0;
  decltype(plan_of(std::declval<O&>())) plan_;
};

/// Frozen entries cannot move, so they must be inside the box already.
template <Optimizer O, Parameter V>
void project_start(const O& optimizer, const Box<ScalarOf<V>>& box, V& x) {
  if (!box) return;
  plan_of(optimizer).require_frozen_inside(box, data_of(x), size_of(x));
  project(box, x);
}

}  // namespace descent::detail
