#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/step/eigen_dense.hpp"
#include "descent/step/eigen_sparse.hpp"
#include "descent/step/engine.hpp"
#include "descent/step/sparse_gradient.hpp"

namespace descent::detail {

/// Anything that resembles an x or a g. `accepts` then names the exact mistake.
template <class E, class Plain = std::remove_cvref_t<E>>
concept Operand =
    Number<Plain> || DenseExpression<Plain> || SparseExpression<Plain> || Container<Plain>;

/// The interface of the built-in optimizers. It checks Eigen types and passes views to an Engine.
template <class Holder, Parameter V, class E = Engine<Holder, ScalarOf<V>, fixed_size<V>>>
class OptimizerBase {
  using T = ScalarOf<V>;

 public:
  using Parameters = V;
  using Scalar = T;

  /// Updates x in place. Throws NonFiniteGradient, with nothing changed, if g holds NaN or infinity
  /// or the step would overflow. A sparse g gives the same result as its dense form.
  template <Operand X, Operand G>
  void step(X&& x, const G& g) {
    throw_if_refused(attempt(std::forward<X>(x), g));
  }

  /// Like `step`, but returns false where that would throw NonFiniteGradient.
  template <Operand X, Operand G>
  [[nodiscard]] bool try_step(X&& x, const G& g) {
    return !attempt(std::forward<X>(x), g);
  }

  /// Steps only the entries that g stores. The others keep their value and their state, and
  /// owe their `l1` and `l2` until they are next stepped: see `settled`.
  template <Operand X, SparseExpression G>
  void lazy_step(X&& x, const G& g) {
    if constexpr (accepts<X, G>()) throw_if_refused(step_sparse<true>(x, g));
  }

  /// Steps all entries, as `train` does on a mini-batch: unlike in `step`, `l1` is cumulative.
  template <Operand X, Operand G>
    requires(!SparseExpression<G>)
  void lazy_step(X&& x, const G& g) {
    throw_if_refused(attempt(std::forward<X>(x), g, CumulativePenalty<T>::prepare_dense));
  }

  template <Operand X>
  void lazy_step(X&& x, const SparseGradient<V>& g) {
    if constexpr (accepts<X, V>()) {
      require_shape<V>(x, "x", Access::shape(g), "the x of the sparse gradient");
      Access::pieces(g).merge();
      throw_if_refused(step_by_list<true>(x, Access::shape(g), Access::pieces(g)));
    }
  }

  /// Steps only some columns of a table. Column k of `gradients` belongs to `columns[k]`, and the
  /// gradients of a column that is given twice are summed.
  template <Operand X, IndexList L = std::initializer_list<Index>, DenseExpression G>
    requires(!is_vector<V>)
  void lazy_step(X&& table, const L& columns, const G& gradients) {
    step_columns(std::forward<X>(table), table.rows(), columns, gradients);
  }

  /// The same for a table that is a block of x.
  template <Operand X, IndexList L = std::initializer_list<Index>, DenseExpression G>
  void lazy_step(X&& x, const Block& table, const L& columns, const G& gradients) {
    step_columns(std::forward<X>(x), table.rows, columns, gradients, table);
  }

  [[nodiscard]] std::string_view name() const { return engine_.rule.name(); }
  [[nodiscard]] std::int64_t steps() const { return engine_.clock.steps; }
  [[nodiscard]] const StepOptions& step_options() const { return engine_.plan.options(); }

  /// The rate that the next step will use. NaN if it is `automatic`.
  [[nodiscard]] double learning_rate() const { return engine_.rate(); }

  [[nodiscard]] bool has_automatic_rate() const { return engine_.clock.schedule().is_automatic(); }

  /// Replaces the rate or schedule, and any scaling of it.
  void set_learning_rate(const LearningRate& rate) {
    engine_.clock.replace(checked_rate(name(), rate, engine_.rule.classic_form()));
  }

  /// Multiplies every later rate, scheduled or not.
  void scale_learning_rate(double factor) {
    require_given_rate("scale_learning_rate", *this);
    checked(name(), {"the rate's factor", factor, range::non_negative});
    engine_.clock.factor = checked(name(), {"the product of the rate's factors",
                                            engine_.clock.factor * factor, range::non_negative});
  }

  /// As new: no steps, no state, the rate from the options, and ready for any shape.
  void reset() {
    restart();
    engine_.clock.replacement.reset();
    engine_.clock.factor = 1;
  }

  /// Like `reset`, but keeps a rate that was set or scaled since.
  void restart() { engine_.restart(); }

  /// False for a rule that chooses its own step sizes after the first.
  [[nodiscard]] bool follows_rate() const { return engine_.has(&RuleTraits::follows_rate); }

  /// The weights to validate and to serve after lazy steps: x with the `l1` and `l2` that its
  /// entries still owe. Go on stepping x itself.
  template <Like<V> X>
  [[nodiscard]] V settled(const X& x) const {
    V point = evaluated<V>(x, "x");
    engine_.settle(data_of(point), shape_as<V>(point));
    return point;
  }

  /// The rule's estimate of the solution, given the x of the last step: the averaged point of a
  /// schedule-free rule, Nesterov's textbook iterate, and under any other rule x itself.
  template <Like<V> X>
  [[nodiscard]] V estimate(const X& x) const {
    V point = evaluated<V>(x, "x");
    engine_.estimate(data_of(point), shape_as<V>(point), false);
    return point;
  }

  /// Whether the weights to validate and to serve are `estimate(x)`, and not x.
  [[nodiscard]] bool averages() const { return engine_.has(&RuleTraits::averages); }

  /// Visits the options and all of the state, for a checkpoint.
  void remember(const StateVisitor& keep) { engine_.remember(keep); }

 protected:
  DESCENT_NOINLINE OptimizerBase(const Holder& rule, const LearningRate& rate, double default_decay)
      : engine_{
            rule, {checked_rate(rule.name(), rate, rule.classic_form())}, Plan<T>(default_decay)} {
    engine_.form = form_of<V>;
  }

  DESCENT_NOINLINE OptimizerBase(const Holder& rule, const LearningRate& rate, double default_decay,
                                 StepOptions options)
      : engine_{rule,
                {checked_rate(rule.name(), rate, rule.classic_form())},
                {rule.name(), std::move(options), default_decay}} {
    engine_.form = form_of<V>;
    engine_.scans = option_scans<extent_of<V>, T>();
    engine_.rule.template provide<extent_of<V>, Operation::all>();
  }

  /// Continues the run of another kind of OptimizerBase.
  template <RuleHolder Other>
  explicit OptimizerBase(const OptimizerBase<Other, V>& other)
      : engine_{Holder(other.engine_.rule), other.engine_.clock, other.engine_.plan} {
    engine_.state.assign(other.engine_.state);
    engine_.state_is_safe = other.engine_.state_is_safe;
    engine_.form = form_of<V>;
    engine_.scans = other.engine_.scans;
    engine_.penalty = other.engine_.penalty;
  }

 private:
  template <class, Parameter, class>
  friend class OptimizerBase;
  friend struct Access;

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

  void throw_if_refused(Refusal refusal) const {
    if (refusal) throw_for(refusal);
  }

  [[noreturn]] DESCENT_COLD void throw_for(Refusal refusal) const {
    raise<NonFiniteGradient>({name(), ": ", explain(refusal, engine_.plan)}, refusal.index);
  }

  template <Operand X, Operand G>
  DESCENT_INLINE static Shape matching_shape(const X& x, const G& g) {
    const Shape shape = std::same_as<X, V> ? shape_as<V>(x) : checked_shape<V>(x, "x");
    require_shape<V>(g, "the gradient", shape);
    return shape;
  }

  template <Operand X, Operand G>
  Refusal attempt(X&& x, const G& g, [[maybe_unused]] PreparePenalty<T> prepare_penalty = nullptr) {
    if constexpr (!accepts<X, G>()) {
      return {};
    } else if constexpr (SparseExpression<G>) {
      return step_sparse<false>(x, g);
    } else {
      const Shape shape = matching_shape(x, g);
      return with_view_of(x, [&](const View<T>& view) DESCENT_INLINE_LAMBDA {
        return step_dense<std::remove_cvref_t<X>, G>(
            view, view_of_gradient<std::remove_cvref_t<X>>(g, view, shape), shape, prepare_penalty);
      });
    }
  }

  template <bool Lazy, Operand X, SparseExpression G>
  Refusal step_sparse(X& x, const G& g) {
    const Shape shape = matching_shape(x, g);
    const auto& stored = compressed(g);
    const SparseEntries<V, std::remove_cvref_t<decltype(stored)>> entries(stored);
    const auto list = [&](Index begin, Index end, RunList<T>& runs) {
      Lazy ? entries.add_stored(runs) : runs.add_copies(begin, end, entries);
    };
    return step_by_list<Lazy>(x, shape, list);
  }

  template <Operand X, Operand G>
  DESCENT_INLINE Refusal step_dense(const View<T>& x, const View<const T>& g, Shape shape,
                                    PreparePenalty<T> prepare_penalty) {
    if constexpr (!Adjacent<G, V>) {
      if (!g.contiguous()) {
        const StridedGradient<T> strided{g};
        const GradientLister<T> list = strided;
        return engine_.step({x, shape, nullptr, &list, false, prepare_penalty});
      }
    }
    const bool scans = step_options().check_finite;
    if (x.contiguous() && engine_.template try_plain_step<Operation::none>(
                              x.data, g.data, shape, scans, no_driver_work<T>))
      return {};
    if constexpr (Adjacent<X, V> && Adjacent<G, V>) {
      return engine_.step(engine_.adjacent(x, shape, g.data, prepare_penalty));
    } else {
      return engine_.step({x, shape, g.data, nullptr, false, prepare_penalty});
    }
  }

  /// Copies a g that is an expression, or that writing x would change.
  template <Operand X, Operand G>
  DESCENT_INLINE View<const T> view_of_gradient(const G& g, const View<T>& x, Shape shape) {
    if constexpr (std::same_as<X, V> && std::same_as<G, V>) return view_as<V>(g);
    if constexpr (StoredAs<G, V>) {
      const View<const T> stored = view_as<V>(g);
      if (!may_clobber(x, stored, shape.size())) return stored;
    }
    evaluate_gradient(g);
    return view_as<V>(std::as_const(evaluated_gradient_));
  }

  template <Operand G>
  DESCENT_NOINLINE void evaluate_gradient(const G& g) {
    evaluate_into(evaluated_gradient_, g, "the gradient");
  }

  template <bool Lazy, Operand X>
  Refusal step_by_list(X& x, Shape shape, GradientLister<T> list) {
    return with_view_of(x, [&](const View<T>& view) {
      if constexpr (Lazy) {
        return engine_.step(lazy_operands(view, shape, list));
      } else {
        return engine_.step({view, shape, nullptr, &list});
      }
    });
  }

  /// `table` is a Block, or nothing if x itself is the table.
  template <Operand X, IndexList L, DenseExpression G>
  void step_columns(X&& x, Index rows, const L& columns, const G& gradients, const auto&... table) {
    if constexpr (accepts<X, G>()) {
      const Shape got{gradients.rows(), gradients.cols()};
      const Shape wanted{rows, static_cast<Index>(std::size(columns))};
      if (got != wanted) reject_shape("the gradient", got, wanted, "the chosen columns");
      Access::shape(columns_) = checked_shape<V>(x, "x");
      columns_.clear();
      Eigen::Index k = 0;
      for (const auto column : columns) columns_.add_column(table..., column, gradients.col(k++));
      lazy_step(x, columns_);
    }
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

  E engine_;
  // Workspaces. A dynamic one stays empty until an argument needs it.
  V evaluated_gradient_ = blank<V>();
  V gathered_x_ = blank<V>();
  SparseGradient<V> columns_;
};

}  // namespace descent::detail
