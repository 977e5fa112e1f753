#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>
#include <optional>
#include <string_view>

#include "descent/kernel/pass.hpp"
#include "descent/optimizer/plan.hpp"

// A step that either leaves x and the state finite or changes nothing.
//
// While the gradient, the rate and the state are all ordinary, a step is far smaller than the
// spacing of the largest numbers, so nothing can overflow and one scan of g is proof enough.
// Otherwise the step is first rehearsed on copies.

namespace descent::detail {

/// 1.7e7 in float, 4.5e74 in double.
template <Real T>
inline constexpr T ordinary_gradient =
    power_of_two<T>((std::numeric_limits<T>::max_exponent / 4) - 8);

/// 1024 in float, 3.9e25 in double.
template <Real T>
inline constexpr T ordinary_rate = power_of_two<T>(std::numeric_limits<T>::max_exponent / 12);

/// Ranges of entries, each with a Source: `sum(work)` adds up `work(source, begin, end)`.
template <class G>
concept Gradient = requires {
  { G::complete } -> std::convertible_to<bool>;
};

/// Why a step was not taken.
struct Refusal {
  Index index;
  bool overflow;

  [[noreturn]] DESCENT_COLD void raise(std::string_view owner) const {
    detail::raise(NonFiniteGradient(
        overflow ? join({"descent: ", owner, ": the step would overflow at index ", index,
                         "; clip the gradient with clip_norm or clip_value, or lower the rate"})
                 : join({"descent: ", owner, ": the gradient is NaN or infinite at index ", index}),
        index));
  }
};

template <Real T, Gradient G>
Magnitude<T> magnitude(const Plan<T>& plan, const G& g) {
  return g.sum([&](const auto& source, Index begin, Index end) {
    return scan<T>(source, plan.segments(), begin, end);
  });
}

template <Real T, Gradient G>
Clipping<T> clipping_for(const Plan<T>& plan, const G& g, const Magnitude<T>& size) {
  const StepOptions& options = plan.options();
  Clipping<T> clipping;
  if (options.clip_value && *options.clip_value < largest_finite<T>) {
    clipping.limit = static_cast<T>(*options.clip_value);
    clipping.active = !options.check_finite || size.largest > clipping.limit;
  }
  if (!options.clip_norm || !size.finite() || size.largest < smallest_normal<T>) return clipping;

  const auto allowed = static_cast<Wide<T>>(*options.clip_norm);
  if (size.largest <= ordinary_gradient<T> && size.largest >= 1 / ordinary_gradient<T>) {
    const Wide<T> norm = std::sqrt(size.squares);
    if (norm <= allowed) return clipping;
    clipping.fine = static_cast<T>(allowed / norm);
  } else {
    // Measured in a power of two near the largest entry, the norm neither overflows nor underflows.
    const T unit = std::ldexp(
        T{1}, (std::min)(std::ilogb(size.largest), std::numeric_limits<T>::max_exponent - 2));
    const Wide<T> norm = std::sqrt(g.sum([&](const auto& source, Index begin, Index end) {
      return relative_squares<T>(source, plan.segments(), begin, end, unit);
    }));
    if (unit <= allowed / norm) return clipping;
    clipping.coarse = 1 / unit;
    clipping.fine = static_cast<T>(allowed / norm);
  }
  clipping.active = true;
  return clipping;
}

/// Whether the rate, and the gradient after clipping and l2, are too small to cause an overflow.
template <Real T, Gradient G>
bool is_ordinary(const Plan<T>& plan, const Pass<T>& pass, const G& g, T largest) {
  const Clipping<T>& clip = pass.clipping;
  Wide<T> bound = (std::min)(largest * clip.coarse * clip.fine, clip.limit);
  if (plan.largest_l2() > 0) {
    const Magnitude<T> x = g.sum([&](const auto& /*source*/, Index begin, Index end) {
      return scan<T>(pass.x.read_only(), plan.segments(), begin, end);
    });
    if (!x.finite()) return false;
    bound += static_cast<Wide<T>>(plan.largest_l2()) * (std::max)(x.largest, T{1});
  }
  return bound <= ordinary_gradient<T> && pass.rate * plan.largest_decay() <= 1 &&
         (std::max)(pass.rate, 1.0) * plan.largest_rate_scale() <= ordinary_rate<T>;
}

/// `known` is the magnitude of g if the caller has it. `state_is_ordinary` is kept up to date.
template <Real T, Gradient G>
std::optional<Refusal> guarded_step(const Plan<T>& plan, Pass<T> pass, const G& g,
                                    const Magnitude<T>* known, bool& state_is_ordinary) {
  const StepOptions& options = plan.options();
  Magnitude<T> size;
  if (options.check_finite || options.clip_norm) size = known ? *known : magnitude(plan, g);
  if (options.check_finite && !size.finite()) return Refusal{size.non_finite, false};
  pass.clipping = clipping_for(plan, g, size);

  if (options.check_finite && !(state_is_ordinary && is_ordinary(plan, pass, g, size.largest))) {
    const Forecast<T> forecast = g.sum([&](const auto& source, Index begin, Index end) {
      return pass.rehearse(source, begin, end);
    });
    if (!forecast.state.finite()) return Refusal{forecast.state.non_finite, true};
    if (!forecast.x.finite()) return Refusal{forecast.x.non_finite, true};
    state_is_ordinary =
        (G::complete || state_is_ordinary) && forecast.state.largest <= ordinary_gradient<T>;
  }
  g.sum([&](const auto& source, Index begin, Index end) {
    pass.apply(source, begin, end);
    return 0;
  });
  return std::nullopt;
}

}  // namespace descent::detail
