#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>

#include "descent/parameters.hpp"
#include "descent/result.hpp"

// What a callback sees and how it is called. Besides being callable, one may have any of
//   on_start()          before the run
//   on_epoch(epoch)     after each epoch of `train`
//   on_end(stop)        after the run
//   stop_reason         a constant: what the run reports when this callback stops it

namespace descent {

enum class Control : std::uint8_t { proceed, stop };

/// A point of a run: the value and the gradient are those at x. It is valid during the call only.
template <Parameter V>
struct Iterate {
  std::int64_t iteration;  ///< updates that led here: 0 at the start
  const V& x;
  Wide<ScalarOf<V>> value;
  const V& gradient;
  double learning_rate;  ///< of the update that follows
  Wide<ScalarOf<V>> gradient_norm;
  std::int64_t max_iterations;
  std::int64_t epoch = 0;  ///< in `train`, counted from 1
};

/// The end of an epoch of `train`.
template <Parameter V>
struct Epoch {
  std::int64_t epoch;      ///< counted from 1
  std::int64_t iteration;  ///< updates so far
  const V& x;
  Wide<ScalarOf<V>> value;  ///< the mean loss over the epoch
  double learning_rate;     ///< of the next update
};

namespace detail {

template <class R>
concept Reply = std::is_void_v<R> || std::same_as<R, Control>;

template <class C, class V>
concept WatchesIterates = requires(C& callback, const Iterate<V>& view) {
  { callback(view) } -> Reply;
};

/// Calls `reply()`, which asks `callback`. The first callback to say stop gives the reason.
template <class C, std::invocable F>
DESCENT_INLINE void heed(const C& /*callback*/, std::optional<Stop>& stop, const F& reply) {
  if constexpr (std::is_void_v<decltype(reply())>) {
    reply();
  } else if (reply() == Control::stop && !stop) {
    stop = Stop::callback;
    if constexpr (requires { C::stop_reason; }) stop = C::stop_reason;
  }
}

template <class C, Parameter V>
DESCENT_INLINE void notify(C& callback, const Iterate<V>& view, std::optional<Stop>& stop) {
  if constexpr (WatchesIterates<C, V>) heed(callback, stop, [&] { return callback(view); });
}

template <class C>
void notify_start([[maybe_unused]] C& callback) {
  if constexpr (requires { callback.on_start(); }) callback.on_start();
}

template <class C>
void notify_end([[maybe_unused]] C& callback, [[maybe_unused]] Stop stop) {
  if constexpr (requires { callback.on_end(stop); }) callback.on_end(stop);
}

}  // namespace detail

/// Takes a `const Iterate<V>&` and returns nothing or a Control.
template <class C, class V>
concept Callback = detail::WatchesIterates<std::remove_reference_t<C>, V>;

}  // namespace descent
