#pragma once

#include <cmath>
#include <utility>

#include "descent/termination/local_model.hpp"
#include "descent/termination/probes.hpp"

namespace descent::detail {

/// A model of f is trusted over this share of the scale of x.
template <Real T>
inline constexpr T neighbourhood = T{1} / 64;

/// Of the length, from one probe of a line to the next.
template <Real T>
inline constexpr T probe_growth = 4;

/// A probe at `length` times the direction of a line, with its step s.
template <Real T>
struct LinePoint : Probe<T> {
  /// f has not risen by the curvature. Along a floor that bends, that may come from the slope
  /// across it.
  bool lacks_rise = false;
  T length = 0;
  Wide<T> slope = 0;      ///< g's
  Wide<T> curvature = 0;  ///< s'y
  Wide<T> excess = 0;     ///< what the model's directions added to that, which has been taken off
  Wide<T> error = 0;      ///< of the curvature, from the model's own errors

  [[nodiscard]] bool is_convex() const {
    return this->finite && curvature - smallest_normal<T> > margin<T> * error;
  }

  /// The values give the curvature too, as s'y + 2 misfit. Whether that stands out from their
  /// noise, and agrees to one in `parts`.
  [[nodiscard]] DESCENT_NOINLINE bool is_shown_by_values(Wide<T> noise,
                                                         Wide<T> parts = margin<T>) const {
    return is_convex() && !lacks_rise && curvature > 2 * margin<T> * noise &&
           curvature > 4 * parts * std::abs(this->misfit);
  }

  /// Whether a member has grown from a shorter probe by this power of the length.
  [[nodiscard]] DESCENT_COLD bool has_grown(const LinePoint& shorter, Wide<T> LinePoint::* member,
                                            int power, Wide<T> parts = margin<T>) const {
    const Wide<T> ratio = length / shorter.length;
    const Wide<T> expected = product(power == 2 ? ratio * ratio : ratio, shorter.*member);
    return shorter.finite && this->finite &&
           parts * std::abs(expected - this->*member) < std::abs(this->*member);
  }

  [[nodiscard]] bool agrees_with(const LinePoint& shorter, Wide<T> parts = margin<T>) const {
    return has_grown(shorter, &LinePoint::curvature, 2, parts);
  }

  /// Whether f is level, and s'y within its error. Rounding in s'y grows only as the length does.
  [[nodiscard]] DESCENT_COLD bool is_level(const LinePoint& shorter, Wide<T> noise) const {
    const Wide<T> rounding =
        2 * std::abs(length / shorter.length) * (std::abs(shorter.curvature) + shorter.excess);
    return shorter.finite && this->finite && std::abs(this->rise) <= noise &&
           std::abs(curvature) <= rounding + product(margin<T>, error);
  }

  /// Whether a misfit is more than all that the gradients show.
  [[nodiscard]] bool is_dwarfed_by(Wide<T> other_misfit) const {
    return std::abs(other_misfit) > std::abs(curvature) + std::abs(slope) + excess;
  }

  /// Whether the Newton step along it is less than half of s.
  [[nodiscard]] bool encloses_minimum() const { return curvature > 2 * std::abs(slope); }
  /// Over that step.
  [[nodiscard]] Wide<T> decrease() const {
    return curvature > 0 ? slope / curvature * slope / 2 : 0;
  }
};

/// Probes along a direction d that is conjugate to those of the model. A straight line leaves the
/// floor of a valley, by a bend or by the errors of those directions. Newton's steps within them
/// lead back to it.
template <Real T>
class Line {
  using W = Wide<T>;

 public:
  static constexpr Index columns = 4;
  /// Of the excess by each correction, and to below the rise at a point on the floor.
  static constexpr W fall = 4;

  Line(Evaluator<T>& f, Probes<T>& probes, LocalModel<T>& model, T* d)
      : f_(f), probes_(probes), model_(model), d_(d), vectors_(f.workspace, f.size, columns) {}

  /// d must move a variable by its scale.
  DESCENT_NOINLINE LinePoint<T> at(T length) {
    constexpr int most_corrections = 8;
    const W noise = model_.negligible();
    const bool is_far = std::abs(length) >= neighbourhood<T>;
    LinePoint<T> point;
    point.length = latest_length_ = length;
    for (Index i = 0; i < f_.size; ++i) s_[i] = length * d_[i];
    for (int k = 0; k <= most_corrections; ++k) {
      const Probe<T> probe = probes_.multiply(s_, y_);
      if (k > 0 && !(probe.finite && probe.rise <= point.rise + noise)) {
        point.error = std::abs(point.curvature);
        return point;
      }
      static_cast<Probe<T>&>(point) = probe;
      if (!probe.finite) return point;
      const W change = model_.is_near() ? model_.curvature_change(s_, y_) : 0;
      const W before = std::exchange(point.excess, model_.basis().reduce(y_, s_));
      point.slope = model_.slope(s_);
      point.curvature = dot(s_, y_, f_.size);
      point.error = std::abs(change) + (point.excess / margin<T>);
      // An estimated slope says little of the rise.
      point.lacks_rise = k > 0 && !f_.estimates_gradient() && !point.is_clipped &&
                         point.curvature > 4 * (point.rise - point.slope);
      const bool hides_rise = fall * point.excess > (std::max)(std::abs(point.rise), noise);
      const bool hides_curvature =
          !is_far && point.rise <= noise && fall * point.excess > std::abs(point.curvature);
      const bool matters = hides_rise || hides_curvature;
      if (!matters || !model_.is_dense() || (k > 0 && fall * point.excess > before)) break;
    }
    return point;
  }

  /// Keeps s and y of the latest probe, for `add_to_model`.
  void keep_latest() {
    std::swap(s_, kept_s_);
    std::swap(y_, kept_y_);
  }
  void add_to_model(W curvature) { model_.add(kept_s_, kept_y_, curvature); }

  /// Points d through the latest probe.
  void follow_latest() {
    for (Index i = 0; i < f_.size; ++i) d_[i] = s_[i] / latest_length_;
  }

  /// Entry i of H d, by the latest probe.
  [[nodiscard]] T latest_product(Index i) const { return y_[i] / latest_length_; }

 private:
  const Evaluator<T>& f_;
  Probes<T>& probes_;
  LocalModel<T>& model_;
  T* d_;
  Table<T> vectors_;
  T* s_ = vectors_[0];
  T* y_ = vectors_[1];
  T* kept_s_ = vectors_[2];
  T* kept_y_ = vectors_[3];
  T latest_length_ = 1;
};

}  // namespace descent::detail
