#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "descent/core/learning_rate.hpp"
#include "descent/support/compiler.hpp"
#include "descent/support/real.hpp"
#include "descent/support/setting.hpp"

// What a rule is, and the few helpers that rules share. docs/architecture.md shows how to add one.

namespace descent {

/// The step that a rule is asked to prepare.
struct Tick {
  double rate;
  std::int64_t step;  ///< counted from 1
};

/// What a rule that `averages` gets. A Tick itself stays small enough to be passed in registers.
struct TickWithNext : Tick {
  double next_rate;  ///< of the step after this one
};

/// The names of a rule's state. Each slot holds one number for every entry of x and starts at 0.
template <std::convertible_to<std::string_view>... Names>
constexpr std::array<std::string_view, sizeof...(Names)> slots_named(const Names&... names) {
  return {names...};
}

/// The Memory of a rule that carries no scalars from step to step.
struct NoMemory {};

namespace detail {

// The optional members of a rule, which docs/rules.md describes.
template <class R>
concept HasSums = requires { R::sum_count; };
template <class R>
concept HasDirection = requires { typename R::template Direction<double>; };
template <class R>
concept KeepsStart = requires { requires R::keeps_start; };
template <class R>
concept EstimatesRate =
    requires(const typename R::Options& options, const typename R::Memory& memory) {
      R::step_rate(options, Tick{}, memory);
    };
template <class R>
concept AppliesDecay = requires { requires R::applies_decay; };
template <class R>
concept IgnoresRate = requires { requires !R::follows_rate; };
template <class R>
concept Averages = requires { requires R::averages; };

/// The slots, and after them the start or the direction, which the update only reads.
template <class R>
inline constexpr std::size_t array_count =
    R::slot_names.size() + (KeepsStart<R> ? 1 : 0) + (HasDirection<R> ? 1 : 0);

}  // namespace detail

/// `prepare<T>` computes one step's scalars and returns the update: a generic function of
/// (x, g, slots...) that changes the slots and returns what to subtract from x. `Memory` is a
/// struct of doubles that `prepare` may change; it is kept only if the step is taken.
///
/// A rule that needs sums over all entries has `sum_count` and `summands<T>`, which returns a
/// generic function of (x, g, slots...) that gives an array of terms. Their totals are the last
/// argument of its `prepare`.
template <class R>
concept Rule = std::same_as<decltype(R::slot_names.size()), std::size_t> &&
               std::is_trivially_copyable_v<typename R::Memory> &&
               requires(const typename R::Options& options, typename R::Memory& memory) {
                 { R::name } -> std::convertible_to<std::string_view>;
                 { options.learning_rate } -> std::convertible_to<LearningRate>;
                 { *R::settings(options).data() } -> std::convertible_to<Setting>;
                 requires requires {
                   R::template prepare<double>(options, TickWithNext{}, memory);
                 } || requires {
                   R::template summands<double>(options, Tick{}, memory);
                   R::template prepare<double>(options, TickWithNext{}, memory,
                                               std::array<double, R::sum_count>{});
                 };
               };

/// An exponential moving average.
template <Real T>
class Average {
 public:
  /// The old average is first multiplied by `rescale`.
  explicit Average(double decay, double rescale = 1)
      : kept_(static_cast<T>(decay * rescale)), gained_(static_cast<T>(1 - decay)) {}

  DESCENT_INLINE auto operator()(const auto& average, const auto& sample) const {
    return (kept_ * average) + (gained_ * sample);
  }

 private:
  T kept_;
  T gained_;
};

/// An epsilon to add to the root of a mean square that decays by `decay`. Subnormal terms are lost
/// from that mean, so epsilon is raised to the largest gradient whose term is subnormal.
template <Real T>
T safe_epsilon(double epsilon, double decay = 0) {
  constexpr T least = detail::power_of_two<T>((std::numeric_limits<T>::min_exponent - 1) / 2);
  const auto given = static_cast<T>(epsilon);
  if (given >= least * T{0x1p27}) return given;  // above the floor of any decay
  return (std::max)(given, least / static_cast<T>(std::sqrt(1 - decay)));
}

/// One more factor in a running product such as beta^t, which stops short of turning subnormal.
inline double decayed(double product, double factor) {
  return product < 1e-100 ? 0 : product * factor;
}

}  // namespace descent
