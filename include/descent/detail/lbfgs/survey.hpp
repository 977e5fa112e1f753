#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "descent/detail/lbfgs/audit.hpp"
#include "descent/detail/lbfgs/direction.hpp"

// A short quasi-Newton step does not prove that the minimum is is_near: the model may simply not
// have met the flattest direction yet. So before a run ends, the curvature is measured. x stays
// where it is, while a virtual point takes exact line searches on the quadratic that differences of
// the gradient reveal. Those are conjugate gradient steps, and how far they go is how far off x is.

namespace descent::detail {

/// A survey that is cut short finds the defaults.
template <Real T>
struct Findings {
  bool is_near = false;  ///< whether the gradient vanishes within the tolerance
  Wide<T> misfit = 0;    ///< the most that a probe's value is off the quadratic of its gradients
  T curvature = 0;       ///< the most that any probe met
  T stiffness = 0;  ///< x'D^-1 x, the scale of the objective's response to relative changes of x
  T decrease = 0;   ///< by how much the objective could still fall
};

template <Real T, Index Size>
class Survey {
 public:
  Survey(Model<T, Size>& model, Direction<T, Size>& direction, Box<T> box)
      : model_(model), direction_(direction), box_(box), columns_(model.passes().size(), 3) {}

  /// The model keeps what the probes teach it, so that where the minimum is not is_near, the next
  /// direction leads to it. A `thorough` survey goes on after that is clear.
  Findings<T> run(const Station<T>& here, const Trial<T>& trial, const Nearness<T>& nearness,
                  bool thorough) {
    const Site<T>& site = here.site;
    begin(site, nearness);
    const T span = nearness.span();
    const Index size = model_.passes().size();
    Findings<T> findings{.is_near = true, .stiffness = stiffness_at(site.x)};
    T first_residual = 0;
    for (Index k = 0; k < (std::min)(2 * size - 1, most_probes); ++k) {
      if (!is_finite(direction_.aim({x(), g()}, {}).slope)) return {};
      const Path<T, Size> path = direction_.path_from(site);
      const T reach = reach_of(path.d);
      if (reach == 0 && k == 0) return {};  // the gradient is not 0, so the model has underflowed
      if (reach == 0) break;
      if (!trial.is_possible() || !is_finite(path.place(span / reach, trial.x).distance)) return {};
      const Evaluation<T> there = trial.evaluate();

      const Site<T> probed{trial.x, there.g};
      const Secant<T> probe{site, probed, box_};
      const T step = step_along(probe, span, there.value - here.value, findings);
      if (!is_finite(step + there.value)) return {};
      const auto [distance, residual] = advance(probe, step);
      model_.learn(probe, true);
      findings.is_near = findings.is_near && distance <= nearness.tolerance;
      if (!findings.is_near && !thorough) break;
      if (k == 0) first_residual = residual;
      if (residual * nearness.tolerance <= first_residual * std::numeric_limits<T>::epsilon())
        break;
    }
    return findings;
  }

  /// Whether the model had overlooked a variable, and was corrected.
  bool audit(const Site<T>& site, const Trial<T>& trial, const Nearness<T>& nearness) {
    return Audit<T, Size>(model_, box_, site, x(), g()).run(trial, nearness);
  }

 private:
  static constexpr Index most_probes = 6;

  T* x() { return columns_[0]; }
  T* g() { return columns_[1]; }
  T* sizes() { return columns_[2]; }

  void begin(const Site<T>& site, const Nearness<T>& nearness) {
    model_.passes().map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      at.set(x(), at(site.x));
      at.set(g(), at(site.g));
      at.set(sizes(), nearness.size(at(site.x), at(model_.diagonal())));
    });
  }

  T stiffness_at(const T* point) {
    return model_.passes().template reduce<1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      return std::array{quotient(at(point), at(model_.diagonal())) * at(point)};
    })[0];
  }

  T reach_of(const T* d) {
    return model_.passes().template reduce<1, 1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      return std::array{quotient(abs(at(d)), at(sizes()))};
    })[0];
  }

  /// The multiple of the probe at which the slope is 0, but no further than the variables' size.
  T step_along(const Secant<T>& probe, T span, Wide<T> rise, Findings<T>& findings) {
    const auto [slope, curvature, first_slope] =
        model_.passes().template reduce<3>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto s = probe.s(at);
          return std::array{at(g()) * s, probe.y(at) * s, at(probe.from.g) * s};
        });
    if (!is_finite(slope + curvature)) return slope + curvature;
    findings.curvature = (std::max)(findings.curvature, curvature);
    findings.misfit = (std::max)(findings.misfit, std::abs(rise - first_slope - (curvature / 2)));
    // Less than this may be rounding, along a flat valley.
    if (16 * curvature < -findings.curvature) findings.is_near = false;
    if (slope == 0) return 0;
    const bool flat = std::abs(curvature) <= std::abs(slope) * span;
    const T step = flat ? std::copysign(1 / span, -slope) : -slope / curvature;
    findings.decrease += std::abs(slope * step);
    return step;
  }

  /// Moves the virtual point. Returns its distance from x, and the largest entry of its projected
  /// gradient, both in units of the variables' sizes.
  std::array<T, 2> advance(const Secant<T>& probe, T step) {
    return model_.passes().template reduce<2, 2>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto there = probe.box.project(at, at(x()) + (step * probe.s(at)));
      const auto gradient = at(g()) + (step * (at(probe.to.g) - at(probe.from.g)));
      at.set(x(), there);
      at.set(g(), gradient);
      return std::array{quotient(abs(there - at(probe.from.x)), at(sizes())),
                        pull(probe.box, at, Site<T>{x(), g()}) * at(sizes())};
    });
  }

  Model<T, Size>& model_;
  Direction<T, Size>& direction_;
  Box<T> box_;
  Table<T, Size, 3> columns_;
};

}  // namespace descent::detail
