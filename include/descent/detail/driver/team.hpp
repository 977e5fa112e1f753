#pragma once

#include <concepts>
#include <istream>
#include <optional>

#include "descent/objective.hpp"
#include "descent/result.hpp"

namespace descent::detail {

/// The processes that take part in a run. The drivers ask their team at each point where processes
/// could part ways; this one, of a single process, has nothing to agree on. An objective or loss
/// with a member `team()` brings its own, as those of <descent/mpi.hpp> do.
struct Alone {
  /// The process that prints and writes checkpoints.
  static constexpr bool leads() { return true; }

  /// Runs a whole driver. An exception in any process reaches all of them.
  DESCENT_INLINE static void guard(const std::invocable auto& run) { run(); }

  /// Checks that all have the same optimizer and options.
  template <Parameter V>
  static void compare(const V& /*x*/, const auto&... /*settings*/) {}

  /// Gives all the leader's x. Not for use between `open` and `close`.
  template <Parameter V>
  static void share(V& /*x*/) {}

  /// Calls `read` everywhere with the contents of the leader's file, unless that is null.
  static void share_file(std::istream* file, const std::invocable<std::istream&> auto& read) {
    if (file != nullptr) read(*file);
  }

  /// From here until `close`, processes meet at each evaluation and each `decide`.
  template <Parameter V>
  static void open(const V& /*x*/, bool /*has_callbacks*/) {}

  /// If the last evaluation was not at the same x everywhere, takes the leader's and says so.
  template <Parameter V>
  static constexpr bool realign(V& /*x*/) {
    return false;
  }

  /// Whether the last evaluation gave NaN because another process has left the run.
  static constexpr bool interrupted() { return false; }

  /// Asks the callbacks. If any process wants to stop, all do.
  DESCENT_INLINE static std::optional<Stop> decide(const std::invocable auto& ask) { return ask(); }

  /// Ends the run, with one reason for all.
  static constexpr Stop close(Stop stop) { return stop; }
};

template <class T>
concept Team = requires(T& team) {
  { team.leads() } -> std::same_as<bool>;
  { team.close(Stop{}) } -> std::same_as<Stop>;
};

template <class F>
decltype(auto) team_of([[maybe_unused]] F& f) {
  if constexpr (requires { f.team(); }) {
    return f.team();
  } else {
    return Alone{};
  }
}

/// Runs `compute`, which evaluates at x into g, until the whole team has done so at the same x.
template <Parameter V>
DESCENT_INLINE Wide<ScalarOf<V>> evaluate_with(Team auto&& team, V& x, V& g,
                                               const std::invocable auto& compute) {
  while (true) {
    const Wide<ScalarOf<V>> value = with_fresh_gradient(x, g, compute);
    if (!team.realign(x)) return value;
  }
}

}  // namespace descent::detail
