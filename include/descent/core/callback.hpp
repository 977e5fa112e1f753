#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <type_traits>
#include <utility>

#include "descent/core/parameters.hpp"
#include "descent/core/penalties.hpp"
#include "descent/core/result.hpp"
#include "descent/support/function_ref.hpp"

// What a callback sees. Besides being callable, one may have any of these members:
//   on_start([run])              before the run
//   on_epoch(epoch[, optimizer]) after each epoch of `train`
//   on_evaluation()              between any two evaluations of `minimize`
//   on_end(stop)                 after the run
//   remember(keep)               for checkpoints: see StateVisitor
//   best_point()                 a pointer to the x that `train` is to return, or null
//   stop_reason()                what the run reports when this callback stops it
//   leader_only                  a constant: under MPI, only the first rank calls it

namespace descent {

enum class Control : std::uint8_t { proceed, stop };

/// What a callback may need to know before a run.
struct RunInfo {
  bool has_epochs = false;      ///< true in `train`
  bool has_validation = false;  ///< whether each Epoch will hold a validation loss
  bool follows_rate = true;     ///< false for an optimizer that chooses its own step sizes
};

/// A point of a run: the value and the gradient are those at x. It is valid during the call only.
template <Parameter V>
struct Iterate {
  std::int64_t iteration;  ///< updates that led here: 0 at the start
  const V& x;
  Wide<ScalarOf<V>> value;
  const V& gradient;
  double learning_rate;  ///< of the update that follows
  Wide<ScalarOf<V>> gradient_norm;
  std::int64_t max_iterations;     ///< 0 under `train_on`, where it is unknown
  std::int64_t epoch = 0;          ///< in `train`, counted from 1
  bool covers_all_samples = true;  ///< false if the value is that of a batch alone
  std::optional<detail::FunctionRef<Wide<ScalarOf<V>>()>> compute_norm{};
  detail::Penalties<ScalarOf<V>> penalties{};  ///< the `l1` and `l2` that `value` leaves out
  std::optional<detail::FunctionRef<const V&()>> compute_settled{};

  /// x with the penalty that its entries still owe under a sparse loss, and otherwise x itself. It
  /// is computed on request, since it takes a pass over x.
  [[nodiscard]] const V& settled_x() const { return compute_settled ? (*compute_settled)() : x; }

  /// The norm that `clip_norm` uses: without frozen entries, and those that a bound blocks. It is
  /// computed on request.
  [[nodiscard]] Wide<ScalarOf<V>> euclidean_norm() const {
    return compute_norm ? (*compute_norm)() : detail::flat(gradient).matrix().stableNorm();
  }
};

/// The end of an epoch of `train`.
template <Parameter V>
struct Epoch {
  std::int64_t epoch;                             ///< counted from 1
  std::int64_t iteration;                         ///< updates so far
  const V& x;                                     ///< the average, in a run that has one
  Wide<ScalarOf<V>> value;                        ///< the mean loss over the epoch
  double learning_rate;                           ///< of the next update
  std::optional<Wide<ScalarOf<V>>> validation{};  ///< at x, if the options have a `validation`
  /// The loss at x over all samples. It costs an epoch's evaluations, so it is set only for a
  /// callback with a constant `needs_loss_at_x`, and only if no update covers all samples.
  std::optional<Wide<ScalarOf<V>>> loss_at_x{};
  detail::Penalties<ScalarOf<V>> penalties{};  ///< the `l1` and `l2` that the losses leave out
};

/// The loss of x on data that is not trained on.
template <Parameter V>
using Validation = std::function<Wide<ScalarOf<V>>(const V&)>;

namespace detail {

/// False if scaling the rate has no effect.
template <class M>
bool follows_rate([[maybe_unused]] const M& method) {
  if constexpr (requires { method.follows_rate(); }) return method.follows_rate();
  return true;
}

/// Sees through std::ref, which would hide a callable's other members.
template <class C>
auto& unwrapped(C& callable) {
  using Plain = std::remove_cv_t<C>;
  if constexpr (std::same_as<std::unwrap_reference_t<Plain>, Plain>) {
    return callable;
  } else {
    return callable.get();
  }
}

template <class C>
using Callable = std::remove_reference_t<decltype(unwrapped(std::declval<C&>()))>;

template <class R>
concept Reply = std::is_void_v<R> || std::same_as<R, Control>;

template <class C, class View>
concept Watches = requires(Callable<C>& callback, const View& view) {
  { callback(view) } -> Reply;
};

template <class C, class O, class V = typename O::Parameters>
concept HasOnEpoch = requires(Callable<C>& callback, const Epoch<V>& epoch) {
  callback.on_epoch(epoch);
} || requires(Callable<C>& callback, const Epoch<V>& epoch, O& optimizer) {
  callback.on_epoch(epoch, optimizer);
};

template <class C>
concept RootOnly = requires { requires C::leader_only; };

template <class C>
concept NeedsLossAtX = requires { requires C::needs_loss_at_x; };

}  // namespace detail

/// Takes a `const Iterate<V>&` and returns nothing or a Control.
template <class C, class V>
concept Callback = detail::Watches<C, Iterate<V>>;

/// A Callback, or one for the ends of epochs: callable with a `const Epoch<V>&`, or with
/// `on_epoch`.
template <class C, class O, class V = typename O::Parameters>
concept TrainCallback =
    Callback<C, V> || (!std::invocable<C&, const Iterate<V>&> && detail::Watches<C, Epoch<V>>) ||
    detail::HasOnEpoch<C, O>;

}  // namespace descent
