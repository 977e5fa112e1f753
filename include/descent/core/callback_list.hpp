#pragma once

#include <concepts>
#include <optional>
#include <tuple>
#include <type_traits>

#include "descent/core/callback.hpp"
#include "descent/core/state.hpp"

namespace descent::detail {

template <class C, class V>
concept StopsAtIterates = requires(C& callback, const Iterate<V>& at) {
  { callback(at) } -> std::same_as<Control>;
};

template <class C>
concept WatchesEvaluations = requires(C& callback) { callback.on_evaluation(); };

/// A generic callback could take an Epoch too, but is for iterates. It cannot deduce its argument
/// from braces, so those find only an overload that names the Epoch.
template <class C, class V>
concept CalledWithEpoch =
    !Callback<C, V> || requires(C& callback, const Epoch<V>& epoch) { callback({epoch}); };

/// Of two reasons to stop, the earlier one, unless the later is one that a resumed run must obey.
constexpr std::optional<Stop> prevailing(std::optional<Stop> earlier, std::optional<Stop> later) {
  return !earlier || later == Stop::early_stopping || later == Stop::non_finite ? later : earlier;
}

/// The callbacks of a run. Each is told what it has a member for, in the order given.
template <Parameter V, class... Callbacks>
class CallbackList {
 public:
  static constexpr bool watches_iterates = (Callback<Callbacks, V> || ...);
  static constexpr bool watches_evaluations = (WatchesEvaluations<Callbacks> || ...);
  static constexpr bool may_stop =
      watches_evaluations ||
      ((StopsAtIterates<Callbacks, V> || CalledWithEpoch<Callbacks, V>) || ...);
  static constexpr bool needs_loss_at_x = (NeedsLossAtX<Callbacks> || ...);

  template <class O>
  static constexpr bool watches_epochs =
      ((CalledWithEpoch<Callbacks, V> || HasOnEpoch<Callbacks, O>) || ...);

  explicit CallbackList(bool is_root, Callbacks&... callbacks)
      : is_root_(is_root), callbacks_(callbacks...) {}

  void on_start([[maybe_unused]] const RunInfo& run) {
    for_each([&](auto& callback) {
      if constexpr (requires { callback.on_start(run); }) {
        callback.on_start(run);
      } else if constexpr (requires { callback.on_start(); }) {
        callback.on_start();
      }
    });
  }

  DESCENT_INLINE std::optional<Stop> on_iterate(const Iterate<V>& at) {
    std::optional<Stop> stop;
    for_each([&]<class C>(C& callback) {
      if constexpr (Callback<C, V>) call(callback, stop, [&] { return callback(at); });
    });
    return stop;
  }

  std::optional<Stop> on_evaluation() {
    std::optional<Stop> stop;
    for_each([&]<class C>(C& callback) {
      if constexpr (WatchesEvaluations<C>) {
        call(callback, stop, [&] { return callback.on_evaluation(); });
      }
    });
    return stop;
  }

  std::optional<Stop> on_epoch(const Epoch<V>& epoch, auto& optimizer) {
    std::optional<Stop> stop;
    for_each([&]<class C>(C& callback) {
      if constexpr (requires { callback.on_epoch(epoch, optimizer); }) {
        call(callback, stop, [&] { return callback.on_epoch(epoch, optimizer); });
      } else if constexpr (requires { callback.on_epoch(epoch); }) {
        call(callback, stop, [&] { return callback.on_epoch(epoch); });
      } else if constexpr (CalledWithEpoch<C, V>) {
        call(callback, stop, [&] { return callback(epoch); });
      }
    });
    return stop;
  }

  void on_end(Stop stop) {
    for_each([&](auto& callback) {
      if constexpr (requires { callback.on_end(stop); }) callback.on_end(stop);
    });
  }

  /// The point that a callback wants the run to end on, or null.
  const V* best_point() {
    const V* best = nullptr;
    for_each([&](auto& callback) {
      if constexpr (requires { callback.best_point(); }) {
        if (const V* point = callback.best_point()) best = point;
      }
    });
    return best;
  }

  /// The iteration of that point, if its callback tells.
  std::optional<std::int64_t> best_iteration() {
    std::optional<std::int64_t> best;
    for_each([&](auto& callback) {
      if constexpr (requires { callback.best_point(), callback.iteration(); }) {
        if (callback.best_point() != nullptr) best = callback.iteration();
      }
    });
    return best;
  }

  void remember(const StateVisitor& keep) {
    for_each([&]<class C>(C& callback) {
      if constexpr (Stateful<C>) {
        static_assert(!RootOnly<C>,
                      "descent: every rank restores a callback's state, so one with `remember` "
                      "cannot be `leader_only`");
        callback.remember(keep);
      }
    });
  }

 private:
  DESCENT_INLINE void for_each(const auto& visit) {
    [[maybe_unused]] const auto visit_if_present = [&]<class C>(C& callback) {
      if (is_root_ || !RootOnly<C>) visit(callback);
    };
    std::apply([&](auto&... callbacks) { (visit_if_present(callbacks), ...); }, callbacks_);
  }

  template <std::invocable F>
  DESCENT_INLINE static void call([[maybe_unused]] auto& callback, std::optional<Stop>& stop,
                                  const F& reply) {
    static_assert(Reply<decltype(reply())>,
                  "descent: a callback must return nothing or a descent::Control");
    if constexpr (std::is_void_v<decltype(reply())>) {
      reply();
    } else if (reply() == Control::stop) {
      std::optional<Stop> reason = Stop::callback;
      if constexpr (requires { callback.stop_reason(); }) reason = callback.stop_reason();
      stop = prevailing(stop, reason);
    }
  }

  bool is_root_;
  std::tuple<Callbacks&...> callbacks_;
};

}  // namespace descent::detail
