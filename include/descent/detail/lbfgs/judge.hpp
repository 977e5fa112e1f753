#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "descent/detail/lbfgs/survey.hpp"

namespace descent::detail {

/// Follows a run, and decides when it is worth a survey and what counts as the minimum. Every
/// threshold follows from the precision of T.
template <Real T>
class Judge {
 public:
  /// What a survey must find.
  enum class Test : std::uint8_t { is_near, near_and_level, near_and_spent, spent };

  void note_iterate(Wide<T> value, T gradient_norm) {
    if (iterations_ == 0) first_value_ = value;
    const bool record = value < best_value_ || gradient_norm < best_gradient_norm_;
    idle_ = record && !crawled_ ? 0 : idle_ + 1;
    best_value_ = (std::min)(best_value_, value);
    best_gradient_norm_ = (std::min)(best_gradient_norm_, gradient_norm);
    height_ = (std::max)(height_, static_cast<T>(std::abs(value)));
    ++iterations_;
  }
  void note_heading(const Heading<T>& heading) { extent_ = (std::max)(extent_, heading.extent); }
  void note_step(const Heading<T>& heading, T step) {
    crawled_ = 16 * step < 1 && step * heading.reach < tolerance_;
    travel_ += step * heading.reach;
    tolerance_ = std::clamp(256 * travel_ * tight_tolerance, ulps, tight_tolerance);
  }

  /// What a run aims for.
  [[nodiscard]] Nearness<T> tight() const {
    return {tolerance_, {fourth_root * unit(), ulps / tolerance_}, root * height_};
  }
  /// What it settles for when rounding gets in the way.
  [[nodiscard]] Nearness<T> loose() const {
    return {loose_tolerance, {unit(), ulps / loose_tolerance}, height_};
  }
  /// The same when nothing else is left to try. A run that starts at a minimum near 0 has seen no
  /// scale, so 1 stands in.
  [[nodiscard]] Nearness<T> last_resort() const {
    return {loose_tolerance, {1, ulps / loose_tolerance}, (std::max)(height_, T{1}) / rounding};
  }
  /// With probes in proportion to x, to see how much the value has left to lose.
  [[nodiscard]] Nearness<T> broad() const { return {loose_tolerance, {}, last_resort().rise}; }

  /// Whether the heading suggests that the minimum is is_near. The slower a run, the more steps of
  /// this length are still to come.
  [[nodiscard]] bool is_short(const Heading<T>& heading) const {
    return heading.reach * static_cast<T>(20 + iterations_) <= 20 * tolerance_;
  }
  /// True now and then while the run makes no progress.
  [[nodiscard]] bool is_idle() const { return idle_ >= 10 + (iterations_ / 4) && idle_ % 10 == 0; }
  [[nodiscard]] bool has_moved() const { return travel_ > 0; }
  [[nodiscard]] bool is_stuck() const { return idle_ > 50 + (iterations_ / 2); }

  [[nodiscard]] bool passes(Test test, const Findings<T>& findings, Wide<T> value) const {
    // Where numbers lie this far apart, even the shortest probe may be too long.
    if (64 * ulps * extent_ > 1 && value != 0 && !is_quadratic(findings, value)) return false;
    if (test == Test::spent) return is_spent(findings, value);
    if (!findings.is_near || test == Test::is_near) return findings.is_near;
    return test == Test::near_and_level ? is_level(findings, value) : is_spent(findings, value);
  }

 private:
  /// A short way may still be a long drop. Whether this one is nothing to the value, to what the
  /// run has gained, or to the rounding of x.
  [[nodiscard]] bool is_level(const Findings<T>& findings, Wide<T> value) const {
    return findings.decrease <=
           noise_in<T>(value) + noise_in<T>(first_value_ - value) + (findings.stiffness * rounding);
  }

  /// The verdict of a broad survey. Along a flat valley the minimum has no one place, so there the
  /// value decides: it must have next to nothing to lose, or be 0 but for rounding.
  [[nodiscard]] bool is_spent(const Findings<T>& findings, Wide<T> value) const {
    if (findings.curvature <= 0) return false;
    if (std::abs(value) <= findings.stiffness * rounding) return true;
    if (!is_quadratic(findings, value)) return false;
    return findings.decrease <= trifle(value) || (findings.is_near && is_level(findings, value));
  }

  /// Probes that are too long for the objective meet walls that hide the way down.
  static bool is_quadratic(const Findings<T>& findings, Wide<T> value) {
    return findings.misfit <= trifle(value) + (findings.curvature / 16);
  }

  static Wide<T> trifle(Wide<T> value) {
    return 64 * loose_tolerance * loose_tolerance * std::abs(value);
  }

  static constexpr T epsilon = std::numeric_limits<T>::epsilon();
  static constexpr T root = root_of_epsilon<T>(2);
  static constexpr T fourth_root = root_of_epsilon<T>(4);
  static constexpr T tight_tolerance = root / 16;
  static constexpr T loose_tolerance = root_of_epsilon<T>(3) / 4;
  static constexpr T ulps = 2 * epsilon;
  static constexpr T rounding = ulps * ulps;

  /// The size of the variables as a whole, for those that tend to 0 and so have none of their own.
  [[nodiscard]] T unit() const { return std::clamp(extent_, smallest_normal<T> / epsilon, T{1}); }

  T travel_ = 0;  // the sum of the steps, relative to x
  // Until x has come some way, the whole problem may lie within the tight tolerance.
  T tolerance_ = ulps;
  T extent_ = 0;  // the largest entry of any iterate
  T height_ = 0;  // the largest magnitude of the objective at any
  Wide<T> first_value_ = 0;
  Wide<T> best_value_ = largest_finite<Wide<T>>;
  T best_gradient_norm_ = largest_finite<T>;
  std::int64_t iterations_ = 0;
  std::int64_t idle_ = 0;  // iterations since a real step improved on either of the two
  bool crawled_ = false;   // whether the last step was cut down to almost nothing
};

}  // namespace descent::detail
