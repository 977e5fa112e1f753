#pragma once

#include <algorithm>
#include <cmath>

#include "descent/core/evaluator.hpp"
#include "descent/derivatives/differences/step_choice.hpp"
#include "descent/derivatives/differences/wrong_slope.hpp"
#include "descent/termination/tolerance.hpp"

// Products of the Hessian with a vector, from differences of the gradient (Nocedal and Wright,
// "Numerical Optimization", section 8.1). No evaluation leaves the box.

namespace descent::detail {

/// The objective at x + s, relative to x, where y is the change of the gradient.
template <Real T>
struct Probe {
  Wide<T> rise = 0;       ///< f(x + s) - f(x)
  Wide<T> slope = 0;      ///< g's
  Wide<T> curvature = 0;  ///< s'y
  bool finite = false;
  bool is_clipped = false;  ///< by a bound

  /// The part of the rise that the two gradients do not explain. It is 0 for a quadratic.
  [[nodiscard]] Wide<T> misfit() const { return rise - slope - (curvature / 2); }
};

/// d'Hd, from two probes of different lengths. They disagree where noise swamps the differences,
/// and where f is not quadratic over their length.
template <Real T>
struct Curvature {
  /// A measurement counts if it is this many times its error.
  static constexpr Wide<T> margin = 4;

  Wide<T> value = 0;
  Wide<T> error = 0;
  Probe<T> longer{};
  Probe<T> shorter{};
  T step = 0;   ///< of the longer probe, as a multiple of d
  T ratio = 0;  ///< of the shorter step to the longer

  [[nodiscard]] bool finite() const { return longer.finite && shorter.finite; }
  [[nodiscard]] bool is_resolved() const { return finite() && std::abs(value) > margin * error; }
};

/// Evaluations around the iterate.
template <Real T>
class Probes {
  using W = Wide<T>;

 public:
  explicit Probes(Evaluator<T>& f) : f_(f), point_(f.here()) {}

  /// The usual step of a difference, relative to the scale of a variable: it balances truncation
  /// against a few roundings in g.
  static constexpr T relative_step = 4 * root_of_epsilon<T>(2);

  /// That step for a variable at x, at least 16 spacings of x. It is a power of two, so that x
  /// moves by exactly that much.
  static T step_for(T x, T scale) {
    const T step = (std::max)({relative_step * scale, 32 * epsilon_of<T> * std::abs(x),
                               smallest_normal<T> / epsilon_of<T>});
    return std::ldexp(T{1}, std::ilogb(step));
  }

  /// Evaluates at x + step d, projected into the box. Unless it is null, `change` receives y.
  DESCENT_NOINLINE Probe<T> probe(const T* d, T step, T* change = nullptr) {
    exhausted_ = !f_.can_evaluate();
    const std::optional<PointView<T>> evaluated = f_.evaluate_along(d, step);
    if (!evaluated) return {};
    const PointView<T>& there = *evaluated;
    gradient_ = there.g;
    Probe<T> probe{.rise = there.value - point_.value};
    for (Index i = 0; i < f_.size; ++i) {
      const T y = there.g[i] - point_.g[i];
      if (change != nullptr) change[i] = y;
      probe.is_clipped = probe.is_clipped || (d[i] != 0 && f_.box.touches(i, there.x[i]));
      if (const W s = there.x[i] - point_.x[i]; s != 0) {
        probe.slope += product<W>(s, point_.g[i]);
        probe.curvature += product<W>(s, y);
      }
    }
    probe.finite = is_finite(probe.rise + probe.slope + probe.curvature);
    return probe;
  }

  /// Writes H d, from probes at d and -d/4, or on one side where a bound is in the way. The two are
  /// extrapolated to a step of 0. `scratch` is a vector like x.
  DESCENT_NOINLINE Curvature<T> multiply(const T* d, T* result, T* scratch) {
    const T forward = room_along(d, 1);
    const T backward = room_along(d, -1);
    Curvature<T> c{.step = forward >= backward ? forward : -backward};
    c.ratio = 4 * (std::min)(forward, backward) >= std::abs(c.step) ? T{-0.25} : T{0.25};
    if (c.step != 0) c.longer = probe(d, c.step, result);
    if (c.longer.finite) c.shorter = probe(d, c.ratio * c.step, scratch);
    if (!c.finite()) {
      std::fill_n(result, f_.size, T{0});
      return c;
    }
    const W longer = dot(d, result, f_.size) / c.step;
    const W shorter = dot(d, scratch, f_.size) / (c.ratio * c.step);
    for (Index i = 0; i < f_.size; ++i) {
      result[i] = ((scratch[i] / c.ratio) - (result[i] * c.ratio)) / ((1 - c.ratio) * c.step);
    }
    c.value = dot(d, result, f_.size);
    c.error = (std::max)(std::abs(longer - shorter), relative_step * std::abs(c.value));
    return c;
  }

  /// Whether the values at the two probes of c contradict their gradients. If they seem to, a third
  /// probe decides.
  DESCENT_COLD bool is_gradient_wrong(const T* d, const Curvature<T>& c, W noise) {
    constexpr W further = 16;  // rounding can tilt f over a short way, but not over this too
    return c.finite() && std::abs(c.shorter.misfit()) > noise &&
           is_slope_wrong<W>(c.longer.misfit(), {c.ratio, further}, [&](W k) -> W {
             const Probe<T> at = k == further ? probe(d, T{further} * c.step) : c.shorter;
             return at.finite ? at.misfit() : not_a_number();
           });
  }

  /// At the latest probe.
  [[nodiscard]] const T* gradient() const { return gradient_; }

  [[nodiscard]] W slope_along(const T* d) const { return dot(d, point_.g, f_.size); }

  /// The longest step of the given sign along d, up to 1, that stays in the box.
  [[nodiscard]] T room_along(const T* d, T sign) const {
    T room = 1;
    for (Index i = 0; f_.box && i < f_.size; ++i) {
      const T gap =
          sign * d[i] > 0 ? f_.box.highest(i) - point_.x[i] : point_.x[i] - f_.box.lowest(i);
      if (gap < std::abs(d[i])) room = (std::min)(room, gap / std::abs(d[i]));
    }
    return room;
  }

  /// Whether a probe was refused because no evaluation was left.
  [[nodiscard]] bool exhausted() const { return exhausted_; }

 private:
  Evaluator<T>& f_;
  PointView<T> point_;
  const T* gradient_ = nullptr;
  bool exhausted_ = false;
};

/// Measures the curvature on a scale that resolves it, and returns that measurement, which is the
/// last call of `measure(scale)`. A probe that changes f by more than `noise` is too long. Any
/// other is too short, as for a variable that is small by accident, and then the scale is 1.
template <Real T>
DESCENT_COLD Curvature<T> resolve_curvature(T guess, Wide<T> noise,
                                            FunctionRef<Curvature<T>(T)> measure) {
  using W = Wide<T>;
  using Fit = typename StepTrial<W>::Fit;
  constexpr W shrinkage = root_of_epsilon<T>(5);
  constexpr W least = shrinkage * shrinkage * shrinkage * shrinkage;  // a rounding error or two
  Curvature<T> c;
  W latest = 0;
  const W scale = choose_step<W>(
      guess, {shrinkage, guess * least, largest_finite<T>, 1}, [&](W trial) -> StepTrial<W> {
        c = measure(static_cast<T>(latest = trial));
        if (!c.finite()) return {Fit::too_long, largest_finite<W>};
        if (c.is_resolved()) return {Fit::good, 0};
        return {std::abs(c.longer.curvature) > noise ? Fit::too_long : Fit::too_short, 1};
      });
  return scale == latest ? c : measure(static_cast<T>(scale));
}

}  // namespace descent::detail
