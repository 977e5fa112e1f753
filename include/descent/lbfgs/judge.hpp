#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "descent/derivatives/precision.hpp"
#include "descent/lbfgs/survey.hpp"

namespace descent::detail {

/// Follows a run, and decides when it is worth a survey and what counts as the minimum. Every
/// threshold is relative, and follows from the precision of T.
template <Real T>
class Judge {
 public:
  void note_iterate(Wide<T> value, T gradient_norm) {
    const bool record = value < best_value_ || gradient_norm < best_gradient_norm_;
    idle_ = record && !crawled_ ? 0 : idle_ + 1;
    best_value_ = (std::min)(best_value_, value);
    best_gradient_norm_ = (std::min)(best_gradient_norm_, gradient_norm);
    height_ = (std::max)(height_, static_cast<T>(std::abs(value)));
    ++iterations_;
  }
  void note_heading(const Heading<T>& heading) { extent_ = (std::max)(extent_, heading.extent); }
  void note_step(const Heading<T>& heading, T step) {
    crawled_ = 16 * step < 1 && step * heading.reach < tight_tolerance;
  }

  /// How far rounding may have moved this value of the objective.
  static Wide<T> noise_in(Wide<T> value) { return root * fourth_root * std::abs(value); }

  /// What a run aims for.
  [[nodiscard]] Nearness<T> tight() const {
    return {tight_tolerance, fourth_root * unit(), root * height_};
  }
  /// What it settles for when rounding gets in the way.
  [[nodiscard]] Nearness<T> loose() const { return {loose_tolerance, unit(), height_}; }
  /// The same when nothing else is left to try. A run that starts at a minimum near 0 has seen no
  /// scale, so 1 stands in.
  [[nodiscard]] Nearness<T> last_resort() const {
    return {loose_tolerance, 1, (std::max)(height_, T{1}) / rounding};
  }

  /// How near the minimum may be, if the heading suggests that it is near at all.
  [[nodiscard]] std::optional<Nearness<T>> suspicion(const Heading<T>& heading) const {
    // The slower a run, the more steps of this length are still to come.
    if (heading.reach * static_cast<T>(20 + iterations_) <= 20 * tight_tolerance) return tight();
    if (idle_ >= 10 + (iterations_ / 4) && idle_ % 10 == 0) return loose();
    return std::nullopt;
  }

  [[nodiscard]] bool is_stuck() const { return idle_ > 50 + (iterations_ / 2); }

  /// Whether a survey left a gradient that could matter to a value which is not about to vanish.
  static bool is_doubtful(const Findings<T>& findings, Wide<T> value) {
    return 100 * findings.residual > std::abs(value) && 100 * findings.decrease < std::abs(value);
  }

  /// The verdict of a last survey. Along a flat valley the minimum has no one place, so there the
  /// value decides: it must have next to nothing to lose, or be 0 but for rounding.
  static bool is_settled(const Findings<T>& findings, Wide<T> value) {
    if (findings.near || !findings.convex) return findings.near;
    return findings.decrease <= 64 * loose_tolerance * loose_tolerance * std::abs(value) ||
           std::abs(value) <= findings.stiffness * rounding;
  }

 private:
  static constexpr T epsilon = std::numeric_limits<T>::epsilon();
  static constexpr T root = root_of_epsilon<T>(2);
  static constexpr T fourth_root = root_of_epsilon<T>(4);
  static constexpr T tight_tolerance = root / 16;
  static constexpr T loose_tolerance = root_of_epsilon<T>(3) / 4;
  static constexpr T rounding = (16 * epsilon) * (16 * epsilon);

  /// The size of the variables as a whole, for those that tend to 0 and so have none of their own.
  [[nodiscard]] T unit() const { return std::clamp(extent_, smallest_normal<T> / epsilon, T{1}); }

  T extent_ = 0;  // the largest entry of any iterate
  T height_ = 0;  // the largest magnitude of the objective at any
  Wide<T> best_value_ = largest_finite<Wide<T>>;
  T best_gradient_norm_ = largest_finite<T>;
  std::int64_t iterations_ = 0;
  std::int64_t idle_ = 0;  // iterations since a real step improved on either of the two
  bool crawled_ = false;   // whether the last step was cut down to almost nothing
};

}  // namespace descent::detail
