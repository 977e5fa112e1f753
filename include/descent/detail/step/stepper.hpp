#pragma once

#include <cstdint>
#include <initializer_list>

#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/detail/step/columns.hpp"
#include "descent/detail/step/dense.hpp"
#include "descent/detail/step/engine.hpp"
#include "descent/detail/step/sparse.hpp"

namespace descent::detail {

/// What can be an x or a g at all. Finer mistakes get a message of their own.
template <class E, class Plain = std::remove_cvref_t<E>>
concept Operand =
    Number<Plain> || DenseExpression<Plain> || SparseExpression<Plain> || Container<Plain>;

/// Reads and restores the whole of an optimizer.
struct Snapshot;

/// The interface that all optimizers share. It checks Eigen's types and hands views to an Engine.
template <RuleHolder Holder, Parameter V>
class Stepper {
  using T = ScalarOf<V>;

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

  [[nodiscard]] std::string_view name() const { return engine_.rule.name(); }
  [[nodiscard]] std::int64_t steps() const { return engine_.clock.steps; }
  [[nodiscard]] const StepOptions& step_options() const { return engine_.plan.options(); }

  /// The rate that the next step will use.
  [[nodiscard]] double learning_rate() const { return engine_.rate(); }

  /// Replaces the rate or schedule, and any scaling of it.
  void set_learning_rate(LearningRate rate) {
    engine_.clock.replacement = checked_rate(name(), std::move(rate));
    engine_.clock.factor = 1;
  }

  /// Multiplies every later rate, scheduled or not.
  void scale_learning_rate(double factor) {
    engine_.clock.factor *= checked(name(), {"the rate's factor", factor, range::non_negative});
  }

  /// As new: no steps, no state, the rate from the options, and ready for any shape.
  void reset() {
    restart();
    engine_.clock.replacement.reset();
    engine_.clock.factor = 1;
  }

  /// Like `reset`, but keeps a rate that was set or scaled since.
  void restart() { engine_.restart(); }

  // What drivers use, so that one scan of g serves both their tests and the step.

  /// The size of g without its frozen entries.
  [[nodiscard]] DESCENT_INLINE Magnitude<T> measure(const V& g) const {
    return engine_.measure(view_as<V>(g), size_of(g));
  }

  /// `try_step` for distinct x and g of one shape, given `measure(g)`.
  [[nodiscard]] DESCENT_INLINE bool try_measured_step(V& x, const V& g, const Magnitude<T>& size) {
    return !engine_.advance_dense(view_as<V>(x), view_as<V>(g), shape_as<V>(x), &size);
  }

  [[nodiscard]] const Plan<T>& plan() const { return engine_.plan; }
  [[nodiscard]] bool follows_rate() const { return engine_.rule.follows_rate(); }
  [[nodiscard]] bool has_schedule() const { return !engine_.clock.schedule().is_constant(); }

 protected:
  DESCENT_NOINLINE Stepper(const Holder& rule, LearningRate rate, Plan<T> plan)
      : engine_{rule, {checked_rate(rule.name(), std::move(rate))}, std::move(plan)} {}

  /// Continues the run of another kind of Stepper.
  template <RuleHolder Other>
  explicit Stepper(const Stepper<Other, V>& other)
      : engine_{Holder(other.engine_.rule), other.engine_.clock, other.engine_.plan} {
    engine_.state.assign(other.engine_.state);
    engine_.state_is_ordinary = other.engine_.state_is_ordinary;
  }

  [[nodiscard]] const auto& engine() const { return engine_; }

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

  template <Operand X, Operand G>
  Refusal attempt(X&& x, const G& g) {
    if constexpr (!accepts<X, G>()) {
      return {};
    } else if constexpr (SparseExpression<G>) {
      const Shape shape = matching_shape(x, g);
      const auto& stored = compressed(g);
      const SparseEntries<V, std::remove_cvref_t<decltype(stored)>> entries(stored);
      return advance_in(x, shape, engine_.complete(entries, shape.size()));
    } else {
      const Shape shape = matching_shape(x, g);
      return with_view_of(x, [&](const View<T>& view) DESCENT_INLINE_LAMBDA {
        if constexpr (StoredAs<G, V>) {
          const View<const T> stored = view_as<V>(g);
          if (!may_clobber(view, stored, shape.size())) {
            return engine_.advance_dense(view, stored, shape);
          }
        }
        return advance_on_value_of(g, view, shape);
      });
    }
  }

  /// For a g that is an expression, or that writing x would change.
  template <Operand G>
  DESCENT_NOINLINE Refusal advance_on_value_of(const G& g, const View<T>& x, Shape shape) {
    evaluate_into(evaluated_gradient_, g, "the gradient");
    return engine_.advance_dense(x, view_as<V>(std::as_const(evaluated_gradient_)), shape);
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
    return with_view_of(x, [&](const View<T>& view) { return engine_.advance(view, g, shape); });
  }

  Engine<Holder, T, fixed_size<V>> engine_;
  // Workspaces. A dynamic one stays empty until an argument needs it.
  V evaluated_gradient_ = blank<V>();
  V gathered_x_ = blank<V>();
  ColumnGradient<V> columns_;
};

}  // namespace descent::detail
