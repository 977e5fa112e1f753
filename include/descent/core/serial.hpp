#pragma once

#include <concepts>
#include <iosfwd>
#include <optional>

#include "descent/core/result.hpp"

namespace descent::detail {

/// The context of a run in one process, which compiles to nothing. Under MPI a driver is given a
/// ProcessGroup in its place.
struct Serial {
  /// The process that prints and writes checkpoints.
  static constexpr bool is_root() { return true; }

  /// Runs a whole driver. An exception in any process reaches all of them.
  DESCENT_INLINE static void run(const std::invocable auto& driver) { driver(); }

  /// Checks that all have the same optimizer and options, and gives them the root's x.
  template <Parameter V>
  static void start(V& /*x*/, bool /*has_callbacks*/, const auto&... /*settings*/) {}

  /// Gives all the root's x.
  template <Parameter V>
  static void broadcast(V& /*x*/) {}

  /// Calls `read` everywhere with the contents of the root's file, unless that is null.
  static void broadcast(std::istream* file, const std::invocable<std::istream&> auto& read) {
    if (file != nullptr) read(*file);
  }

  /// Runs `compute`, which evaluates at x. Where x differs between processes, all take the root's
  /// and compute again.
  template <Parameter V>
  DESCENT_INLINE static auto evaluate(V& /*x*/, const std::invocable auto& compute) {
    return compute();
  }

  /// Whether the last evaluation gave NaN because another process has stopped.
  static constexpr bool interrupted() { return false; }

  /// Asks the callbacks after an evaluation. If any process wants to stop, all do.
  DESCENT_INLINE static std::optional<Stop> poll(const std::invocable auto& ask) { return ask(); }

  /// Whether any process has callbacks, as they said in `start`.
  static constexpr bool has_callbacks() { return false; }

  /// Waits for all, and gives all the same reason to stop, or none.
  static constexpr std::optional<Stop> agree(std::optional<Stop> stop) { return stop; }
};

template <class C>
concept Processes = requires(C& processes) {
  { processes.is_root() } -> std::same_as<bool>;
  { processes.agree(Stop{}) } -> std::same_as<std::optional<Stop>>;
};

/// An objective that is a sum over processes, as `mpi::sum` gives.
template <class F>
concept Collective = requires(F& f) { f.processes(); };

template <class F>
decltype(auto) processes_of([[maybe_unused]] F& f) {
  if constexpr (Collective<F>) {
    return f.processes();
  } else {
    return Serial{};
  }
}

/// Tells a collective objective that is hidden inside another functor why it must refuse to run.
/// The driver cannot see it, and so could leave the other processes waiting.
class SerialOnly {
 public:
  enum class Reason : char { none, callback_may_stop, on_threads };

  explicit SerialOnly(Reason why) {
    if (why > reason) reason = why;
  }
  SerialOnly(const SerialOnly&) = delete;
  SerialOnly& operator=(const SerialOnly&) = delete;
  ~SerialOnly() { reason = outer_; }

  static inline DESCENT_THREAD_LOCAL Reason reason = Reason::none;

 private:
  Reason outer_ = reason;
};

/// Runs an evaluation of a driver whose callbacks can stop it or not.
template <bool MayStop, Processes P>
DESCENT_INLINE auto evaluate_stoppable(const std::invocable auto& compute) {
  if constexpr (MayStop && std::same_as<P, Serial>) {
    const SerialOnly scope(SerialOnly::Reason::callback_may_stop);
    return compute();
  } else {
    return compute();
  }
}

}  // namespace descent::detail
