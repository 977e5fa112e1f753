#pragma once

#include <cstdint>
#include <initializer_list>

#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/optimizer/clock.hpp"
#include "descent/optimizer/columns.hpp"
#include "descent/optimizer/dense.hpp"
#include "descent/optimizer/guarded_step.hpp"
#include "descent/optimizer/plan.hpp"
#include "descent/optimizer/sparse.hpp"
#include "descent/optimizer/state.hpp"
#include "descent/rules/rule.hpp"

namespace descent::detail {

/// A BoundRule, or something that holds one chosen at run time.
template <class H>
concept RuleHolder = requires(const H& holder) {
  H::fixed_slot_count;
  holder.slot_count();
};

/// What can be an x or a g at all. Finer mistakes get a message of their own.
template <class E, class Plain = std::remove_cvref_t<E>>
concept Operand =
    Number<Plain> || DenseExpression<Plain> || SparseExpression<Plain> || Container<Plain>;

/// Reads and restores the whole of an optimizer.
struct Snapshot;

/// Everything that optimizers share: a rule, its state and the checks make `step`.
template <RuleHolder Holder, Parameter V>
class Stepper {
  using T = ScalarOf<V>;
  static constexpr Extent extent = extent_of<V>;

 public:
  using Parameters = V;
  using Scalar = T;

  /// Updates x in place. Throws NonFiniteGradient, with nothing changed, if g holds NaN or infinity
  /// or the step would overflow. A sparse g gives the same result as its dense form.
  template <Operand X, Operand G>
  void step(X&& x, const G& g) {
    insist(attempt(std::forward<X>(x), g));
  }

  /// Like `step`, but returns false where that would throw NonFiniteGradient.
  template <Operand X, Operand G>
  [[nodiscard]] bool try_step(X&& x, const G& g) {
    return !attempt(std::forward<X>(x), g);
  }

  /// Steps only the entries that g stores. The others keep their value and their state.
  template <Operand X, SparseExpression G>
  void lazy_step(X&& x, const G& g) {
    if constexpr (accepts<X, G>()) {
      const Shape shape = matching_shape(x, g);
      const auto& stored = compressed(g);
      insist(advance_in(x, shape, SparseEntries<V, std::remove_cvref_t<decltype(stored)>>(stored)));
    }
  }

  /// Steps only some columns of a table. Column k of `gradients` belongs to `columns[k]`, and the
  /// gradients of a column that is given twice are summed.
  template <Operand X, IndexList L = std::initializer_list<Index>, DenseExpression G>
    requires(!is_vector<V>)
  void lazy_step(X&& table, const L& columns, const G& gradients) {
    if constexpr (accepts<X, G>()) {
      const Shape shape = checked_shape<V>(table, "x");
      columns_.collect(shape, columns, gradients);
      insist(advance_in(table, shape, columns_));
    }
  }

  [[nodiscard]] std::string_view name() const { return rule_.name(); }
  [[nodiscard]] std::int64_t steps() const { return clock_.steps; }
  [[nodiscard]] const StepOptions& step_options() const { return plan_.options(); }

  /// The rate that the next step will use.
  [[nodiscard]] double learning_rate() const { return rule_.adjust_rate(clock_.rate(), steps()); }

  /// Replaces the rate or schedule, and any scaling of it.
  void set_learning_rate(LearningRate rate) {
    clock_.replacement = checked_rate(name(), std::move(rate));
    clock_.factor = 1;
  }

  /// Multiplies every later rate, scheduled or not.
  void scale_learning_rate(double factor) {
    clock_.factor *= checked(name(), {"the rate's factor", factor, range::non_negative});
  }

  /// As new: no steps, no state, the rate from the options, and ready for any shape.
  void reset() {
    restart();
    clock_.replacement.reset();
    clock_.factor = 1;
  }

  /// Like `reset`, but keeps a rate that was set or scaled since.
  void restart() {
    clock_.steps = 0;
    rule_.reset();
    state_.clear();
    state_is_ordinary_ = true;
  }

  // What drivers use, so that one scan of g serves both their tests and the step.

  /// The size of g without its frozen entries.
  [[nodiscard]] DESCENT_INLINE Magnitude<T> measure(const V& g) const {
    const Index size = size_of(g);
    if (size <= tile_size<T> && !plan_.any_frozen()) return measure_small(view_as<V>(g), size);
    return magnitude<extent>(plan_, complete(view_as<V>(g), size));
  }

  /// `try_step` for distinct x and g of one shape, given `measure(g)`.
  [[nodiscard]] DESCENT_INLINE bool try_measured_step(V& x, const V& g, const Magnitude<T>& size) {
    return !advance_dense(view_as<V>(x), view_as<V>(g), shape_as<V>(x), &size);
  }

  [[nodiscard]] const Plan<T>& plan() const { return plan_; }
  [[nodiscard]] bool follows_rate() const { return rule_.follows_rate(); }
  [[nodiscard]] bool has_schedule() const { return !clock_.schedule().is_constant(); }

 protected:
  DESCENT_NOINLINE Stepper(const Holder& rule, LearningRate rate, Plan<T> plan)
      : rule_(rule), clock_{checked_rate(rule_.name(), std::move(rate))}, plan_(std::move(plan)) {}

  /// Continues the run of another kind of Stepper.
  template <RuleHolder Other>
  explicit Stepper(const Stepper<Other, V>& other)
      : rule_(other.rule_),
        clock_(other.clock_),
        plan_(other.plan_),
        state_is_ordinary_(other.state_is_ordinary_) {
    state_.assign(other.state_);
  }

  [[nodiscard]] const Holder& rule() const { return rule_; }

  /// The state, after checking that it is for this shape.
  [[nodiscard]] Slots<const T> slots_for(Shape shape) const {
    if (!state_.fits(shape)) reject_resize(shape);
    return state_.slots();
  }

 private:
  template <RuleHolder, Parameter>
  friend class Stepper;
  friend struct Snapshot;

  template <class X, class G>
  static constexpr bool accepts() {
    using PlainX = std::remove_cvref_t<X>;
    constexpr bool in_eigen = is_in_eigen<PlainX, G>();
    constexpr bool writable = in_eigen && Writable<X>;
    static_assert(!in_eigen || writable,
                  "descent: step changes x in place, so x must be a variable or a view of one, "
                  "not const and not an expression");
    constexpr bool same_x = Like<PlainX, V> && (!Number<PlainX> || std::same_as<PlainX, V>);
    constexpr bool same_g = Like<G, V> || requires {
      requires SparseExpression<G> && std::same_as<typename G::Scalar, T>;
    };
    static_assert(!writable || (same_x && same_g),
                  "descent: x and g must have the optimizer's scalar type; do not mix float and "
                  "double, or write g.cast<float>() or g.cast<double>()");
    return writable && same_x && same_g;
  }

  void insist(Refusal refusal) const {
    if (refusal) refusal.raise(name());
  }

  template <Operand X, Operand G>
  static Shape matching_shape(const X& x, const G& g) {
    const Shape shape = checked_shape<V>(x, "x");
    require_shape<V>(g, "the gradient", shape);
    return shape;
  }

  template <Source<T> S>
  [[nodiscard]] Complete<extent, T, S> complete(const S& source, Index size) const {
    return {source, size, plan_.options().threads};
  }

  template <Operand X, Operand G>
  Refusal attempt(X&& x, const G& g) {
    if constexpr (!accepts<X, G>()) {
      return {};
    } else if constexpr (SparseExpression<G>) {
      const Shape shape = matching_shape(x, g);
      const auto& stored = compressed(g);
      const SparseEntries<V, std::remove_cvref_t<decltype(stored)>> entries(stored);
      return advance_in(x, shape, complete(entries, shape.size()));
    } else {
      const Shape shape = matching_shape(x, g);
      return with_view_of(x, [&](const View<T>& view) DESCENT_INLINE_LAMBDA {
        if constexpr (StoredAs<G, V>) {
          const View<const T> stored = view_as<V>(g);
          if (!may_clobber(view, stored, shape.size()))
            return advance_dense(view, stored, shape, nullptr);
        }
        return advance_on_value_of(g, view, shape);
      });
    }
  }

  /// For a g that is an expression, or that writing x would change.
  template <Operand G>
  DESCENT_NOINLINE Refusal advance_on_value_of(const G& g, const View<T>& x, Shape shape) {
    evaluate_into(evaluated_gradient_, g, "the gradient");
    return advance_dense(x, view_as<V>(std::as_const(evaluated_gradient_)), shape, nullptr);
  }

  template <Operand X, std::invocable<View<T>> F>
  DESCENT_INLINE Refusal with_view_of(X& x, const F& take_step) {
    if constexpr (Stored<X>) {
      return take_step(view_as<V>(x));
    } else {  // such as x.reverse() or x(indices)
      evaluate_into(gathered_x_, x, "x");
      const Refusal refusal = take_step(view_as<V>(gathered_x_));
      if (!refusal) assign<V>(x, gathered_x_);
      return refusal;
    }
  }

  template <Operand X, Gradient G>
  Refusal advance_in(X& x, Shape shape, const G& g) {
    return with_view_of(x, [&](const View<T>& view) { return advance(view, g, shape, nullptr); });
  }

  DESCENT_INLINE Refusal advance_dense(const View<T>& x, const View<const T>& g, Shape shape,
                                       const Magnitude<T>* known) {
    const Index size = shape.size();
    const bool simple = size <= tile_size<T> && x.contiguous() && g.contiguous() &&
                        state_is_ordinary_ && plan_.plain() && state_.fits(shape);
    if (simple && advance_simply(x, g, size, known)) return {};
    return advance(x, complete(g, size), shape, known);
  }

  /// A short cut for small steps, where the general path would take as long as the arithmetic. It
  /// returns false, with nothing done, unless every number is ordinary.
  DESCENT_INLINE bool advance_simply(const View<T>& x, const View<const T>& g, Index size,
                                     const Magnitude<T>* known) {
    const auto is_ordinary = [](const Magnitude<T>& measured) {
      return measured.finite() && measured.largest <= ordinary_gradient<T>;
    };
    if (!(known != nullptr ? is_ordinary(*known) : is_ordinary(measure_small(g, size))))
      return false;
    const Tick tick = next_tick();
    if (tick.rate > ordinary_rate<T>) return false;
    ++clock_.steps;
    if constexpr (Holder::fixed_slot_count != Eigen::Dynamic) {
      if (size <= few_entries)
        return rule_.step_few(tick, x.data, g.data, state_.slots(), size), true;
    }
    if constexpr (Holder::fixed_slot_count == Eigen::Dynamic || extent == Extent::any) {
      rule_.template step<extent>(tick, [&](const auto& kernel) DESCENT_INLINE_LAMBDA {
        kernel(Stretch<T>{0, size, x, g, state_.slots(), plan_.segments().first, no_clipping<T>,
                          tick.rate});
        return true;
      });
    }
    return true;
  }

  /// For at most a tile of adjacent entries, none of them frozen.
  DESCENT_INLINE Magnitude<T> measure_small(const View<const T>& g, Index size) const {
    if (extent == Extent::few || size <= few_entries) return scan_few(g.data, size);
    return scan_tile<extent>(Tile<T>{g, plan_.live_segments().first, 0, size});
  }

  template <Gradient G>
  DESCENT_NOINLINE Refusal advance(const View<T>& x, const G& g, Shape shape,
                                   const Magnitude<T>* known) {
    const Tick tick = next_tick();
    if (!state_.fits(shape)) size_state(shape);
    Refusal refusal;
    rule_.template step<extent>(tick, [&](Kernel<T> kernel) DESCENT_INLINE_LAMBDA {
      Pass<extent, T> pass{kernel, x, state_.slots(), plan_.segments(), {}, tick.rate};
      refusal = guarded_step(plan_, pass, g, known, state_is_ordinary_);
      return !refusal;
    });
    if (!refusal) ++clock_.steps;
    return refusal;
  }

  [[nodiscard]] DESCENT_INLINE Tick next_tick() const {
    return {checked_rate(name(), learning_rate(), steps()), steps() + 1};
  }

  DESCENT_COLD void size_state(Shape shape) {
    if (steps() > 0) reject_resize(shape);
    plan_.require_within(shape.size());
    state_.resize(shape, rule_.slot_count());
  }

  [[noreturn]] DESCENT_COLD void reject_resize(Shape shape) const {
    if (shape == state_.shape()) reject({name(), " has been moved from; reset() makes it new"});
    reject_shape("x", shape, state_.shape(), "the x of earlier steps (reset() starts afresh)");
  }

  static constexpr bool is_fixed = fixed_size<V> != Eigen::Dynamic;

  static constexpr int capacity = is_fixed && Holder::fixed_slot_count != Eigen::Dynamic
                                      ? fixed_size<V> * Holder::fixed_slot_count
                                      : Eigen::Dynamic;

  Holder rule_;
  Clock clock_;
  Plan<T> plan_;
  State<T, capacity> state_;
  bool state_is_ordinary_ = true;
  // Workspaces. A dynamic one stays empty until an argument needs it.
  V evaluated_gradient_ = blank<V>();
  V gathered_x_ = blank<V>();
  ColumnGradient<V> columns_;
};

}  // namespace descent::detail
