#pragma once

#include <concepts>
#include <optional>
#include <tuple>
#include <type_traits>

#include "descent/callbacks/callback.hpp"

namespace descent::detail {

/// The callbacks of a run. Each is told what it has a member for, in the order given.
template <Parameter V, class... Callbacks>
class Audience {
 public:
  static constexpr bool empty = sizeof...(Callbacks) == 0;

  explicit Audience(bool leads, Callbacks&... callbacks)
      : leads_(leads), callbacks_(callbacks...) {}

  void on_start() {
    each([](auto& callback) {
      if constexpr (requires { callback.on_start(); }) callback.on_start();
    });
  }

  DESCENT_INLINE std::optional<Stop> on_iterate(const Iterate<V>& at) {
    std::optional<Stop> stop;
    each([&]<class C>(C& callback) {
      if constexpr (Callback<C, V>) heed(callback, stop, [&] { return callback(at); });
    });
    return stop;
  }

  std::optional<Stop> on_epoch(const Epoch<V>& epoch, auto& optimizer) {
    std::optional<Stop> stop;
    each([&]<class C>(C& callback) {
      if constexpr (requires { callback.on_epoch(epoch, optimizer); }) {
        heed(callback, stop, [&] { return callback.on_epoch(epoch, optimizer); });
      } else if constexpr (requires { callback.on_epoch(epoch); }) {
        heed(callback, stop, [&] { return callback.on_epoch(epoch); });
      } else if constexpr (!Callback<C, V>) {
        heed(callback, stop, [&] { return callback(epoch); });
      }
    });
    return stop;
  }

  void on_end(Stop stop) {
    each([&](auto& callback) {
      if constexpr (requires { callback.on_end(stop); }) callback.on_end(stop);
    });
  }

  DESCENT_INLINE void each(const auto& visit) {
    [[maybe_unused]] const auto visit_if_present = [&]<class C>(C& callback) {
      if (leads_ || !requires { requires C::leader_only; }) visit(callback);
    };
    std::apply([&](auto&... callbacks) { (visit_if_present(callbacks), ...); }, callbacks_);
  }

 private:
  /// The first callback to say stop gives the reason.
  template <std::invocable F>
  DESCENT_INLINE static void heed([[maybe_unused]] const auto& callback, std::optional<Stop>& stop,
                                  const F& reply) {
    static_assert(Reply<decltype(reply())>,
                  "descent: a callback must return nothing or a descent::Control");
    if constexpr (std::is_void_v<decltype(reply())>) {
      reply();
    } else if (reply() == Control::stop && !stop) {
      stop = Stop::callback;
      if constexpr (requires { callback.stop_reason(); }) stop = callback.stop_reason();
    }
  }

  bool leads_;
  std::tuple<Callbacks&...> callbacks_;
};

}  // namespace descent::detail
