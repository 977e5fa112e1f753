#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "descent/core/parameters.hpp"
#include "descent/derivatives/autodiff/decompositions.hpp"
#include "descent/derivatives/autodiff/eigenvalues.hpp"
#include "descent/derivatives/autodiff/iterations.hpp"
#include "descent/derivatives/autodiff/mixed_entries.hpp"
#include "descent/derivatives/autodiff/mixed_solves.hpp"
#include "descent/derivatives/autodiff/products.hpp"
#include "descent/derivatives/autodiff/singular_values.hpp"
#include "descent/derivatives/autodiff/sparse.hpp"
#include "descent/derivatives/autodiff/tangent.hpp"
#include "descent/derivatives/autodiff/tape.hpp"
#include "descent/support/per_thread.hpp"

// Runs a functor on active numbers, in forward or in reverse mode.

namespace descent::detail::ad {

template <Parameter V>
inline constexpr int largest_size = MatrixOf<V>::MaxSizeAtCompileTime;

/// Whether one forward pass carries all derivatives, which keeps them off the heap.
template <Parameter V>
inline constexpr bool is_small = largest_size<V> > 0 && largest_size<V> <= 16;

template <Parameter V>
using Forward =
    Active<Tangent<ScalarOf<V>, static_cast<std::size_t>(is_small<V> ? largest_size<V> : 8)>>;

template <Parameter V>
using Reverse = Active<TapeLink<ScalarOf<V>>>;

/// Gives `variables` the shape of x, and returns its entries.
template <class X, Parameter V>
DESCENT_INLINE auto* entries_like(X& variables, [[maybe_unused]] const V& x) {
  if constexpr (Real<V>) {
    return &variables;
  } else {
    variables.resize(x.rows(), x.cols());
    return variables.data();
  }
}

/// Calls `pass(variables, first, count)` with unit tangents on `count` variables from `first`,
/// until all have had one.
template <Parameter V, class Pass>
DESCENT_INLINE void forward_passes(const V& x, const Pass& pass) {
  using Tangent = typename Forward<V>::Derivative;
  WithScalar<V, Forward<V>> variables;
  Forward<V>* const entries = entries_like(variables, x);
  const Index size = size_of(x);
  Index first = 0;
  do {
    const Index count = (std::min)(Tangent::width, size - first);
    for (Index i = 0; i < size; ++i) entries[i] = {data_of(x)[i], Tangent::unit(i - first)};
    pass(std::as_const(variables), first, count);
    first += count;
  } while (!is_small<V> && first < size);
}

template <Parameter V, class F>
DESCENT_INLINE ScalarOf<V> forward_gradient(const F& f, const V& x, V& g) {
  ScalarOf<V> value = 0;
  forward_passes(x, [&](const auto& variables, Index first, Index count) DESCENT_INLINE_LAMBDA {
    const Forward<V> result = f(variables);
    value = result.value();
    std::copy_n(result.derivative().entries().data(), count, data_of(g) + first);
  });
  return value;
}

/// What reverse mode keeps between calls.
template <Parameter V>
class ReverseMode {
  using T = ScalarOf<V>;

 public:
  template <class F>
  T gradient(const F& f, const V& x, V& g) {
    if (tape_.is_recording()) return ReverseMode().gradient(f, x, g);  // f has called itself
    if (cursor<T>().tape != nullptr) require_no_enclosing_number(f, x);
    const Index size = size_of(x);
    Reverse<V>* const entries = entries_like(variables_, x);
    for (Index i = 0; i < size; ++i) {
      entries[i] = {data_of(x)[i], {1, static_cast<NodeIndex>(i + 1)}};
    }
    const Reverse<V> result = [&] {
      const typename Tape<T>::Recording recording(tape_, static_cast<std::size_t>(size));
      return f(std::as_const(variables_));
    }();

    const auto [seed, output] = result.derivative();
    Sweep outcome = tape_.template sweep<false>(output, seed, data_of(g));
    if (outcome != Sweep::ok) outcome = tape_.template sweep<true>(output, seed, data_of(g));
    if (outcome == Sweep::unrecorded) gradient_without_tape(f, x, g);
    return result.value();
  }

 private:
  /// Calls `use(constants, entries)` with x as constants, while this thread records nothing.
  template <class Use>
  static void without_tape(const V& x, const Use& use) {
    WithScalar<V, Reverse<V>> constants;
    Reverse<V>* const entries = entries_like(constants, x);
    std::copy_n(data_of(x), size_of(x), entries);
    const Cursor<T> outer = std::exchange(cursor<T>(), {});
    const auto restore = [](const Cursor<T>* saved) { cursor<T>() = *saved; };
    const std::unique_ptr<const Cursor<T>, decltype(restore)> guard(&outer, restore);
    use(std::as_const(constants), entries);
  }

  /// Refuses a functor that captures a variable of an enclosing autodiff call, which is on another
  /// tape. Without one, f of constants has a derivative of 0.
  template <class F>
  DESCENT_COLD static void require_no_enclosing_number(const F& f, const V& x) {
    without_tape(x, [&](const auto& constants, const Reverse<V>* /*entries*/) {
      const TapeLink<T> link = f(constants).derivative();
      if (link.node == 0 && link.is_zero()) return;
      reject({"an autodiff functor uses a variable of the one that calls it: pass its value_of"});
    });
  }

  /// For a functor that spreads its work over threads, which have no tape. Numbers that all refer
  /// to node 0 need none, and their scales are the tangents of forward mode, one variable a call.
  template <class F>
  DESCENT_COLD static void gradient_without_tape(const F& f, const V& x, V& g) {
    without_tape(x, [&](const auto& variables, Reverse<V>* entries) {
      for (Index i = 0; i < size_of(x); ++i) {
        entries[i] = {data_of(x)[i], {1, 0}};
        data_of(g)[i] = f(variables).derivative().scale;
        entries[i] = data_of(x)[i];
      }
    });
  }

  Tape<T> tape_;
  WithScalar<V, Reverse<V>> variables_;
};

}  // namespace descent::detail::ad
