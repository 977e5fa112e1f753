#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <limits>

#include <string_view>

#include "descent/detail/step/pass.hpp"
#include "descent/detail/step/plan.hpp"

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

template <Real T>
DESCENT_INLINE bool is_ordinary(const Magnitude<T>& size) {
  return size.finite() && size.largest <= ordinary_gradient<T>;
}

/// Ranges of entries, each with a Source: `sum(work)` adds up `work(source, begin, end)`.
template <class G>
concept Gradient = requires {
  { G::complete } -> std::convertible_to<bool>;
};

/// Where and why a step was refused, if it was.
struct Refusal {
  Index index = -1;
  bool overflow = false;

  explicit operator bool() const { return index >= 0; }

  [[noreturn]] DESCENT_COLD void raise(std::string_view owner) const {
    detail::raise(NonFiniteGradient(
        overflow ? join({"descent: ", owner, ": the step would overflow at index ", index,
                         "; clip the gradient with clip_norm or clip_value, or lower the rate"})
                 : join({"descent: ", owner, ": the gradient is NaN or infinite at index ", index}),
        index));
  }
};

template <Extent E, Real T, Gradient G>
DESCENT_INLINE Magnitude<T> magnitude(const Plan<T>& plan, const G& g, T unit = 1) {
  return g.sum([&](const auto& source, Index begin, Index end) {
    return scan<E>(source, plan.live_segments(), begin, end, plan.scan_purpose(), unit);
  });
}

template <Extent E, Real T, Gradient G>
void limit_norm(const Plan<T>& plan, const G& g, const Magnitude<T>& size, Clipping<T>& clipping) {
  if (!size.finite() || size.largest < smallest_normal<T>) return;
  // Measured in a power of two near the largest entry, the norm neither overflows nor underflows.
  const bool ordinary =
      size.largest <= ordinary_gradient<T> && size.largest >= 1 / ordinary_gradient<T>;
  const int exponent =
      ordinary ? 0 : (std::min)(std::ilogb(size.largest), std::numeric_limits<T>::max_exponent - 2);
  const T unit = ordinary ? 1 : std::ldexp(T{1}, exponent);
  const Wide<T> norm = std::sqrt(ordinary ? size.squares : magnitude<E>(plan, g, unit).squares);
  const Wide<T> scale = plan.options().clip_norm.value_or(0) / norm;
  if (unit <= scale) return;
  clipping.coarse = 1 / unit;
  clipping.fine = static_cast<T>(scale);
  clipping.scales = true;
}

/// Whether the rate, and the gradient after clipping and l2, are too small to cause an overflow.
template <Extent E, Real T, Gradient G>
DESCENT_INLINE bool is_harmless(const Plan<T>& plan, const Pass<E, T>& pass, const G& g,
                                T largest) {
  const Clipping<T>& clip = pass.clipping;
  Wide<T> bound = (std::min)(largest * clip.coarse * clip.fine, clip.limit);
  if (plan.largest_l2() > 0) {
    const Magnitude<T> x = g.sum([&](const auto&, Index begin, Index end) {
      return scan<E>(pass.x.read_only(), plan.live_segments(), begin, end);
    });
    if (!x.finite()) return false;
    bound += static_cast<Wide<T>>(plan.largest_l2()) * (std::max)(x.largest, T{1});
  }
  return bound <= ordinary_gradient<T> && pass.rate * plan.largest_decay() <= 1 &&
         (std::max)(pass.rate, 1.0) * plan.largest_rate_scale() <= ordinary_rate<T>;
}

/// `known` is the magnitude of g if the caller has it. `state_is_ordinary` is kept up to date.
template <Extent E, Real T, Gradient G>
DESCENT_INLINE Refusal guarded_step(const Plan<T>& plan, Pass<E, T>& pass, const G& g,
                                    const Magnitude<T>* known, bool& state_is_ordinary) {
  const StepOptions& options = plan.options();
  const bool scans = known == nullptr && (options.check_finite || options.clip_norm);
  const Magnitude<T> scanned = scans ? magnitude<E>(plan, g) : Magnitude<T>{};
  const Magnitude<T>& size = known != nullptr ? *known : scanned;
  if (options.check_finite && !size.finite()) return {size.non_finite, false};

  if (options.clip_norm) limit_norm<E>(plan, g, size, pass.clipping);
  if (options.clip_value && *options.clip_value < largest_finite<T>) {
    pass.clipping.limit = static_cast<T>(*options.clip_value);
    pass.clipping.limits = !options.check_finite || size.largest > pass.clipping.limit;
  }

  if (options.check_finite && !(state_is_ordinary && is_harmless(plan, pass, g, size.largest))) {
    const Magnitude<T> state = g.sum([&](const auto& source, Index begin, Index end) {
      return pass.rehearse(source, begin, end);
    });
    if (!state.finite()) return {state.non_finite, true};
    state_is_ordinary = (G::complete || state_is_ordinary) && is_ordinary(state);
  }
  g.sum([&](const auto& source, Index begin, Index end) DESCENT_INLINE_LAMBDA {
    pass.apply(source, begin, end);
    return Magnitude<T>{};
  });
  return {};
}

}  // namespace descent::detail
