#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <new>
#include <utility>

#include "descent/core/parameters.hpp"
#include "descent/derivatives/autodiff/angle_axis.hpp"
#include "descent/derivatives/autodiff/eigenvalues.hpp"
#include "descent/derivatives/autodiff/householder.hpp"
#include "descent/derivatives/autodiff/iterations.hpp"
#include "descent/derivatives/autodiff/mixed_entries.hpp"
#include "descent/derivatives/autodiff/mixed_solves.hpp"
#include "descent/derivatives/autodiff/products.hpp"
#include "descent/derivatives/autodiff/refusals.hpp"
#include "descent/derivatives/autodiff/shared_recording.hpp"
#include "descent/derivatives/autodiff/singular_values.hpp"
#include "descent/derivatives/autodiff/sparse.hpp"
#include "descent/derivatives/autodiff/tangent.hpp"
#include "descent/derivatives/autodiff/variables.hpp"
#include "descent/support/function_ref.hpp"

// Runs a functor on active numbers, in forward or in reverse mode.

namespace descent::detail::ad {

template <Parameter V>
inline constexpr int largest_size = MatrixOf<V>::MaxSizeAtCompileTime;

/// A Jacobian of more variables takes several passes, with a cache line of doubles in each tangent.
inline constexpr int usual_tangent_width = 8;
/// Forward mode costs more with each variable, and a tape does not.
inline constexpr int widest_tangent = 16;

/// Whether one forward pass carries all derivatives, which keeps them off the heap.
template <Parameter V>
inline constexpr bool is_small = largest_size<V> > 0 && largest_size<V> <= widest_tangent;

template <Parameter V>
using Forward =
    Active<Tangent<ScalarOf<V>,
                   static_cast<std::size_t>(is_small<V> ? largest_size<V> : usual_tangent_width)>>;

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

template <Parameter V>
struct ForwardVariables {
  WithScalar<V, Forward<V>> variables;
};

/// A fixed size is only its entries, and they are left for the caller to construct. Zeroing them
/// first would take half the time of a cheap gradient.
template <Parameter V>
  requires(MatrixOf<V>::SizeAtCompileTime != Eigen::Dynamic)
struct ForwardVariables<V> {
  ForwardVariables() {}  // NOLINT(modernize-use-equals-default): that would be deleted
  union {
    WithScalar<V, Forward<V>> variables;
  };
};

/// Calls `pass(variables, stamp, first, count)` with unit tangents on `count` variables from
/// `first`, until all have had one.
template <Parameter V, class Pass>
DESCENT_INLINE void forward_passes(const V& x, const Pass& pass) {
  using Tangent = typename Forward<V>::Derivative;
  ForwardVariables<V> storage;
  auto& variables = storage.variables;
  Forward<V>* const entries = entries_like(variables, x);
  const Index size = size_of(x);
  Index first = 0;
  do {
    const Index count = (std::min)(Tangent::width, size - first);
    const Stamp stamp = new_stamp();
    for (Index i = 0; i < size; ++i) {
      ::new (entries + i) Forward<V>(data_of(x)[i], Tangent::unit(i - first, stamp));
    }
    pass(std::as_const(variables), stamp, first, count);
    first += count;
  } while (!is_small<V> && first < size);
}

template <Parameter V, class F>
DESCENT_INLINE ScalarOf<V> forward_gradient(const F& f, const V& x, V& g) {
  ScalarOf<V> value = 0;
  forward_passes(
      x, [&](const auto& variables, Stamp stamp, Index first, Index count) DESCENT_INLINE_LAMBDA {
        const Forward<V> result = f(variables);
        require_own(result.derivative().stamp(), stamp);
        value = result.value();
        std::copy_n(result.derivative().entries().data(), count, data_of(g) + first);
      });
  return value;
}

/// What reverse mode keeps between calls.
template <Parameter V>
class ReverseMode {
  using T = ScalarOf<V>;
  using Variables = WithScalar<V, Reverse<V>>;
  using Function = FunctionRef<Reverse<V>(const Variables&)>;

 public:
  T gradient(Function f, const V& x, V& g) {
    if (tape_.is_recording()) return ReverseMode().gradient(f, x, g);  // f has called itself
    const Cleanup cleanup{*this};
    T value = 0;
    // An attempt misses a library only if each sum there has equal keys, a chance of 1 in 256.
    constexpr int most_attempts = 8;
    for (int attempt = 0; !try_gradient(f, x, value, g); ++attempt) {
      if (attempt == most_attempts) reject({"autodiff cannot reach its tape from the functor"});
      is_shared_ = true;
      send_address(f, x);
    }
    return value;
  }

 private:
  /// A plugin may have made the matrix operations, and may be closed before the next call.
  struct Cleanup {
    ReverseMode& mode;  // NOLINT(*-avoid-const-or-ref-data-members)
    ~Cleanup() {
      if (mode.is_shared_) mode.tape_.matrices.reset();
    }
  };

  /// False if the result depends on arithmetic that did not find the tape.
  bool try_gradient(Function f, const V& x, T& value, V& g) {
    const Stamp stamp = new_stamp();
    const auto size = static_cast<std::size_t>(size_of(x));
    Reverse<V>* const entries = entries_like(variables_, x);
    write_variables(entries, data_of(x), size, stamp);
    tape_.variables = {entries, data_of(x), size};
    const Reverse<V> result = record(f, variables_, stamp);
    value = result.value();
    const TapeLink<T> output = result.derivative();
    require_own(output.stamp() | tape_.operand_stamps(), stamp);
    Sweep outcome = tape_.sweep(output.node(), output.scale, data_of(g), false);
    if (outcome != Sweep::ok) outcome = tape_.sweep(output.node(), output.scale, data_of(g), true);
    return outcome != Sweep::unrecorded;
  }

  Reverse<V> record(Function f, const Variables& variables, Stamp stamp) {
    const typename Tape<T>::Recording recording(tape_, tape_.variables.count, stamp);
    if (!is_shared_) return f(variables);
    const SharedRecording<T> shared;
    return f(variables);
  }

  /// A call that only tells each library where to find shared recordings.
  DESCENT_COLD void send_address(Function f, const V& x) {
    Variables variables;
    Reverse<V>* const entries = entries_like(variables, x);
    for (Index i = 0; i < size_of(x); ++i) {
      entries[i] = {data_of(x)[i], SharedRecording<T>::address_link()};
    }
    record(f, variables, new_stamp());
  }

  Tape<T> tape_;
  Variables variables_;
  bool is_shared_ = false;  // the functor has used another thread, or a library with its own cursor
};

}  // namespace descent::detail::ad
