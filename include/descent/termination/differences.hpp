#pragma once

#include <algorithm>
#include <cmath>

#include "descent/core/evaluator.hpp"
#include "descent/termination/tolerance.hpp"

// Products of the Hessian with a vector, from differences of the gradient (Nocedal and Wright,
// "Numerical Optimization", section 8.1). No evaluation leaves the box.

namespace descent::detail {

/// a'b. Entries where a is 0 are skipped, since b may not be finite there.
template <Real T>
DESCENT_NOINLINE Wide<T> dot(const T* a, const T* b, Index size) {
  Wide<T> sum = 0;
  for (Index i = 0; i < size; ++i) sum += a[i] == 0 ? 0 : product<Wide<T>>(a[i], b[i]);
  return sum;
}

/// to += factor * from
template <Real T>
DESCENT_NOINLINE void add_multiple(T* to, Wide<T> factor, const T* from, Index size) {
  for (Index i = 0; i < size; ++i) to[i] += static_cast<T>(product<Wide<T>>(factor, from[i]));
}

/// The objective at x + s, relative to x, where y is the change of the gradient.
template <Real T>
struct Probe {
  Wide<T> rise = 0;       ///< f(x + s) - f(x)
  Wide<T> slope = 0;      ///< g's
  Wide<T> curvature = 0;  ///< s'y
  bool finite = false;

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

template <Real T>
class GradientDifferences {
  using W = Wide<T>;

 public:
  GradientDifferences(const Evaluator<T>& f, const PointView<T>& point) : f_(f), point_(point) {}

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
    exhausted_ = exhausted_ || !f_.can_evaluate();
    if (exhausted_) return {};
    for (Index i = 0; i < f_.size; ++i) {
      f_.x[i] = std::clamp(point_.x[i] + product(step, d[i]), f_.lower(i), f_.upper(i));
      if (!is_finite(f_.x[i])) return {};
    }
    const PointView<T> there = f_.evaluate();
    Probe<T> probe{.rise = there.value - point_.value};
    for (Index i = 0; i < f_.size; ++i) {
      const T y = there.g[i] - point_.g[i];
      if (change != nullptr) change[i] = y;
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
  Curvature<T> multiply(const T* d, T* result, T* scratch) {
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

  /// The longest step of the given sign along d, up to 1, that stays in the box.
  [[nodiscard]] T room_along(const T* d, T sign) const {
    T room = 1;
    for (Index i = 0; f_.box && i < f_.size; ++i) {
      const T gap = sign * d[i] > 0 ? f_.upper(i) - point_.x[i] : point_.x[i] - f_.lower(i);
      if (gap < std::abs(d[i])) room = (std::min)(room, gap / std::abs(d[i]));
    }
    return room;
  }

  /// Whether a probe was refused because no evaluation was left.
  [[nodiscard]] bool exhausted() const { return exhausted_; }

 private:
  const Evaluator<T>& f_;
  PointView<T> point_;
  bool exhausted_ = false;
};

/// Finds a scale on which differences resolve the curvature. `measure(scale)` returns a Curvature,
/// and its last call is with the scale that is returned. The guess comes first, then 1 for a
/// variable that is small by accident, then shorter scales while the probes change f by more than
/// `noise`, which shows that they are too long and not too short.
template <Real T>
T resolving_scale(T guess, Wide<T> noise, FunctionRef<Curvature<T>(T)> measure) {
  constexpr T shrink = root_of_epsilon<T>(5);
  constexpr int most_shrinks = 4;

  Curvature<T> c = measure(guess);
  if (c.is_resolved()) return guess;
  T fallback = c.finite() ? guess : 0;
  T latest = guess;
  for (int k = 0; k < most_shrinks && (!c.finite() || std::abs(c.longer.curvature) > noise); ++k) {
    c = measure(latest *= shrink);
    if (c.is_resolved()) return latest;
    if (fallback == 0 && c.finite()) fallback = latest;
  }
  if (guess < 1) {
    c = measure(latest = 1);
    if (c.finite()) return latest;
  }
  if (fallback != 0 && fallback != latest) measure(latest = fallback);
  return latest;
}

}  // namespace descent::detail
