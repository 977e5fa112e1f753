#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "descent/core/evaluator.hpp"
#include "descent/solvers/least_squares/fit_noise.hpp"
#include "descent/solvers/least_squares/jacobian_check.hpp"
#include "descent/solvers/least_squares/trust_region.hpp"
#include "descent/termination/tolerance.hpp"

namespace descent::detail {

/// Moves a fit from one iterate to the next, and keeps the linear model with it.
template <Real T, class Model>
class FitSteps {
  using W = Wide<T>;
  using At = typename Model::At;
  using Region = TrustRegion<T, Model>;

 public:
  /// `latest` is what each evaluation fills in. It must hold that of the iterate.
  FitSteps(Evaluator<T>& f, At& latest)
      : f_(f),
        latest_(latest),
        scratch_(f.workspace, latest.rows, f.size),
        model_(f.workspace, scratch_, f.size),
        region_(f.workspace, model_, f.bounds),
        scale_(f.workspace, f.size) {
    f.bind();
    latest.with_gradient = true;
    if (!is_finite(f.iterate.value) || !linearize(f.iterate))
      f.iterate.gradient_norm = not_a_number();
  }

  /// Makes the latest evaluation, which was at the point, the model. Returns whether it is finite.
  bool linearize(Point<T>& point) {
    is_stale_ = is_examined_ = false;
    linearized_at_ = f_.evaluations();
    if (latest_.slope_errors != nullptr) {
      noise_.record(latest_.deviation * std::sqrt(latest_.total_weight), point.value);
    }
    has_model_ = model_.factor(latest_, least_curvature_, f_.bounds, point.x);
    if (!has_model_) return false;
    model_.gradient(point.g);
    point.gradient_norm = f_.gradient_norm(point.view());
    return true;
  }

  /// Evaluates the residuals at the trial point. The factorization will give the gradient.
  std::optional<W> evaluate() {
    latest_.with_gradient = false;
    const std::optional<PointView<T>> trial = f_.evaluate();
    latest_.with_gradient = true;
    return trial ? std::optional(trial->value) : std::nullopt;
  }

  bool evaluate_again() {
    std::copy_n(f_.iterate.x, f_.size, f_.trial.x);
    return evaluate().has_value();
  }

  /// Whether the latest evaluation is the one that the model was made from.
  [[nodiscard]] bool is_latest() const {
    return has_model_ && !is_stale_ && linearized_at_ == f_.evaluations();
  }

  bool relinearize() { return evaluate_again() && linearize(f_.iterate); }

  /// Finds the Gauss-Newton step, the scales, and the noise. Returns false if they are known.
  bool examine(const T* start) {
    start_ = start;
    if (!has_model_ || std::exchange(is_examined_, true)) return false;
    const T* const x = f_.iterate.x;
    region_.start_at(x, f_.iterate.g);
    const T fallback = fallback_scale(x, start, f_.size);
    W rounding = 0;
    length_ = 0;
    for (Index j = 0; j < f_.size; ++j) {
      const T scale = scale_[0][j] = variable_scale(x[j], start[j], fallback);
      const W spacing = product<W>(2 * epsilon_of<T>, std::abs(x[j]));
      if (!region_.is_free(j)) continue;
      rounding += product(spacing * model_.norm(j), spacing * model_.norm(j));
      length_ = larger<W>(length_, (std::max<W>)(std::abs(region_.step()[j]) - spacing, 0) / scale);
    }
    noise_.move_to(value(), latest_.rows, rounding, region_.system().squared_jacobian_error());
    return true;
  }

  /// A sparse model knows at first only that it is near singular. This finds out why, if the latest
  /// evaluation is the model's.
  void resolve_rank() {
    if (!is_latest() || !model_.resolve_rank(latest_)) return;
    is_examined_ = false;
    examine(start_);
  }

  /// The same, but it goes on with all variables. Far from the minimum, a step that holds the
  /// dependent ones can be much longer than the shortest.
  void preview_rank() {
    resolve_rank();
    if (model_.nullity() > 0 && is_latest() && linearize(f_.iterate)) examine(start_);
  }

  /// Compares all columns of an exact Jacobian with the residuals at once, which also measures the
  /// noise in those. With `names_column`, returns one that is wrong, and else -1.
  DESCENT_COLD Index check_jacobian(bool names_column) {
    JacobianCheck<T, At> check(f_, latest_, scale_[0], model_.norms(), noise_.model_size());
    const typename JacobianCheck<T, At>::Finding found = check.compare(0, f_.size);
    noise_.record(found.noise, value());
    return names_column && !found.is_right ? check.find_wrong_column() : -1;
  }

  /// The steps shrink by a steady factor, so an eighth of the tolerance leaves room for their sum.
  [[nodiscard]] bool seems_converged() const {
    const W negligible = product(tolerance_ * std::sqrt(tolerance_), value()) + noise_.rounding();
    return (region_.predicted_decrease() <= negligible &&
            (8 * length_ <= tolerance_ || !region_.is_regular())) ||
           is_within_noise(false);
  }

  /// Whether the Gauss-Newton step is within the tolerance, or lost in the noise.
  [[nodiscard]] bool is_stationary(bool stuck) const {
    const W negligible = product(tolerance_, value()) + noise_.rounding();
    return (length_ <= tolerance_ && region_.predicted_decrease() <= negligible) ||
           is_within_noise(stuck);
  }

  /// Tries shorter and shorter steps until one is accepted.
  bool search() {
    last_remaining_ = std::exchange(remaining_, region_.predicted_decrease());
    is_examined_ = false;
    if (!has_model_ || !(remaining_ > 0)) return false;
    if (std::exchange(is_watchdog_due_, false) && try_watchdog()) return true;
    for (bool has_failed = false; has_model_;) {
      region_.restrict();
      const W predicted = region_.predicted_decrease();
      if (!evaluate_step(region_)) break;
      has_failed = has_failed || !has_fallen();
      const W ratio = judge_trial(predicted);
      // Near the minimum, the failure may be due to noise. Then the step gets another trial.
      if (ratio <= least_ratio && length_ <= longest_noisy_step && !noise_.is_measured()) {
        check_jacobian(false);
        if (remaining_ <= noise_.least_decrease()) continue;
      }
      region_.update_radius(ratio);
      if (ratio > least_ratio) {
        count_step(has_failed);
        if (take(ratio, !has_failed && predicted == remaining_)) return true;
        region_.update_radius(worst_ratio);
      }
      if (predicted <= noise_.value_error()) break;
    }
    return false;
  }

  /// Takes another step, or a part of it, if that leads down.
  bool search_along(const T* d) {
    constexpr int most_trials = 4;
    T share = 1;
    for (int trial = 0; trial < most_trials; ++trial, share /= 4) {
      if (!f_.evaluate_along(d, share) || !has_moved()) break;
      if (has_fallen() && accept()) return true;
    }
    return false;
  }

  /// Whether by the Jacobian a change of parameter j by its scale would show in f.
  [[nodiscard]] bool matters(Index j) const {
    const W response = W{model_.norm(j)} * scale_[0][j];
    return response * response > rounding_error<T>(value());
  }

  /// Whether many steps in a row have gained little.
  [[nodiscard]] bool is_slow() const { return slow_steps_ > patience + (2 * f_.size); }
  /// Whether the run has long been following a curved valley, which may lead to infinity.
  [[nodiscard]] bool is_in_valley() const { return failures_ >= patience; }
  void reset_slow_steps() { slow_steps_ = 0; }

  /// Whether the model belongs to the iterate, and whether its R is that of an earlier one.
  [[nodiscard]] bool has_model() const { return has_model_; }
  [[nodiscard]] bool is_stale() const { return is_stale_; }

  [[nodiscard]] Model& model() { return model_; }
  [[nodiscard]] const Model& model() const { return model_; }
  [[nodiscard]] Region& region() { return region_; }
  [[nodiscard]] const T* scales() const { return scale_[0]; }

 private:
  static constexpr Index patience = 8;
  static constexpr W least_ratio = 1e-4;  // of an accepted step, as in MINPACK
  /// A step that does worse shrinks the region no further.
  static constexpr W worst_ratio = -2;

  /// Relative to the scales. A longer step whose gain is below the noise may be on a plateau.
  static constexpr W longest_noisy_step = 1.0 / 8;

  /// Whether values cannot show the gain of the Gauss-Newton step. With many residuals, that step
  /// may still be long for the data's accuracy, so a run goes on while it can.
  [[nodiscard]] bool is_within_noise(bool stuck) const {
    const W decrease = region_.predicted_decrease();
    return (stuck || noise_.is_immaterial(decrease)) && length_ <= longest_noisy_step &&
           decrease <= noise_.least_decrease();
  }

  [[nodiscard]] W value() const { return f_.iterate.value; }
  [[nodiscard]] bool has_moved() const {
    return !std::equal(f_.trial.x, f_.trial.x + f_.size, f_.iterate.x);
  }

  [[nodiscard]] bool has_fallen() const {
    return is_finite(f_.trial.value) && f_.trial.value < value();
  }

  /// Returns false if the region's step promises nothing, or no evaluation is left.
  bool evaluate_step(const Region& region) {
    const W predicted = region.predicted_decrease();
    region.move(f_.trial.x);
    return is_finite(predicted) && predicted > 0 && has_moved() && evaluate();
  }

  /// The variable whose sign differs at the trial, or -1 unless there is just one.
  [[nodiscard]] Index lone_sign_change() const {
    Index found = -1;
    for (Index j = 0; j < f_.size; ++j) {
      if (f_.trial.x[j] * f_.iterate.x[j] < 0 && std::exchange(found, j) >= 0) return -1;
    }
    return found;
  }

  /// The gain ratio of the trial, or of a correction that replaces it.
  W judge_trial(W predicted) {
    // Rates, widths and exponents often have a pole or the edge of their domain at 0. So a step may
    // cross 0 only if the model predicts it closely, and else the region turns along that edge.
    // Where several signs change at once, 0 is unlikely to be special.
    constexpr W most_error = 0.1;
    const W ratio = gain_ratio(predicted);
    if (std::abs(ratio - 1) <= most_error || predicted <= noise_.value_error()) return ratio;
    // Reweighting always predicts too little, and among many variables one often crosses by chance.
    if (Model::is_sparse && ratio > 1 && latest_.loss.is_robust()) return ratio;
    if (const Index j = lone_sign_change(); j >= 0) {
      region_.restrain(j);
      return worst_ratio;
    }
    if (is_finite(f_.trial.value) && !has_fallen()) {
      correct(value() - (predicted / 4), region_.scaled_length() / 2);
    }
    return gain_ratio(predicted);
  }

  /// A run whose damped steps keep failing is following a curved valley.
  void count_step(bool has_failed) {
    failures_ = region_.is_damped() ? failures_ + (has_failed ? 1 : 0) : 0;
    is_watchdog_due_ = has_failed && failures_ > 0 && failures_ % patience == 0;
  }

  /// Takes two undamped steps if the second ends lower, whatever f does in between (the watchdog
  /// technique). That crosses a valley's point at infinity: as c passes 0 in a + b exp(c t), b must
  /// change sign by way of infinity. The first step moves c, and the second refits a and b.
  DESCENT_COLD bool try_watchdog() {
    region_.restrict_to(largest_finite<W>);
    if (!evaluate_step(region_) || !is_finite(f_.trial.value)) return false;
    // The model's prediction of the second step is lost in the rounding of so large an f.
    if (!has_fallen()) correct(largest_finite<W>, largest_finite<W>);
    return has_fallen() && accept();
  }

  /// The trial's decrease over the predicted one.
  [[nodiscard]] W gain_ratio(W predicted) const {
    if (!is_finite(f_.trial.value)) return worst_ratio;
    const W decrease = value() - f_.trial.value;
    // Where values cannot show the gain, steps go on as long as less and less remains.
    if (remaining_ <= noise_.least_decrease()) {
      return decrease >= -noise_.value_error() && remaining_ < last_remaining_ ? 1 : worst_ratio;
    }
    return (std::max)(decrease, worst_ratio * predicted) / predicted;
  }

  /// Accepts a trial that is good enough.
  bool take(W ratio, bool is_gauss_newton) {
    // Reweighting is safe but slow, so a robust loss's own curvature takes over step by step. That
    // waits until the model promises little: far from the minimum, most residuals are outliers, and
    // their curvature is nearly 0.
    constexpr W near_share = 1.0 / 16;  // of f
    constexpr W factor = 4;
    constexpr W least_share = 1.0 / 256;  // of the weights, so an outlier's row stays in the model
    const bool is_safe = ratio > good_ratio<W> && remaining_ < near_share * value();
    least_curvature_ =
        std::clamp<W>(least_curvature_ * (is_safe ? 1 / factor : factor), least_share, 1);
    constexpr W slow = 1.0 / 1024;  // at this gain a step, f takes hundreds of them to halve
    slow_steps_ = value() - f_.trial.value < slow * f_.trial.value ? slow_steps_ + 1 : 0;
    const bool is_predicted = is_gauss_newton && std::abs(ratio - 1) < 1 - good_ratio<W>;
    return (is_predicted && accept_with_old_factor()) || accept();
  }

  /// A step along a curved valley climbs its side. This takes a second step from there, with the
  /// Jacobian that came with the trial, if that promises to end below `goal`.
  DESCENT_COLD void correct(W goal, W radius) {
    Model model(f_.workspace, scratch_, f_.size);
    if constexpr (Model::is_sparse) model.problem().take_precision(model_.problem());
    const Table<T> trial(f_.workspace, f_.size, 2);
    T* const x = trial[0];
    T* const g = trial[1];
    std::copy_n(f_.trial.x, f_.size, x);
    if (!f_.can_evaluate() || !model.factor(latest_, least_curvature_, f_.bounds, x)) return;
    model.gradient(g);
    Region region(f_.workspace, model, f_.bounds);
    if (radius < largest_finite<W>) region.take_scaling(region_);
    region.start_at(x, g);
    region.restrict_to(radius);
    if (f_.trial.value - region.predicted_decrease() < goal) evaluate_step(region);
  }

  /// Makes the trial the iterate, unless its Jacobian is not finite.
  bool accept() {
    if (!linearize(f_.trial)) return relinearize(), false;
    f_.accept(f_.trial.gradient_norm);
    return true;
  }

  /// The same without a new factorization, which is most of the work. After a step that changes the
  /// residuals by about their own size, the old R serves as long as the steps shrink quickly.
  bool accept_with_old_factor() {
    constexpr Index least_size = 16;  // below, it gains less than the evaluation that it may cost
    constexpr W most_change = 16;     // of the squared residuals
    constexpr W least_fall = 64;      // of the decrease that remains
    const W remaining = region_.predicted_decrease();
    if (f_.size < least_size || remaining > most_change * f_.trial.value || !region_.is_regular() ||
        !region_.system().is_reusable() || latest_.loss.is_robust() || f_.has_tolerance) {
      return false;
    }
    latest_.gradient(f_.trial.g);
    const W gradient_norm = f_.gradient_norm(f_.trial.view());
    if (is_nan(gradient_norm)) return false;
    f_.accept(gradient_norm);
    model_.set_gradient(f_.iterate.g);
    examine(start_);
    is_stale_ = least_fall * region_.predicted_decrease() < remaining && !seems_converged();
    if (!is_stale_) linearize(f_.iterate);
    return true;
  }

  Evaluator<T>& f_;
  W tolerance_ = wanted_distance(f_.x_tolerance);
  At& latest_;
  typename Model::Scratch scratch_;
  Model model_;
  Region region_;
  Table<T> scale_;
  FitNoise<T>& noise_ = latest_.noise;
  const T* start_ = nullptr;
  W least_curvature_ = 1;
  W length_ = 0;                     // of the Gauss-Newton step, relative to the scales
  std::int64_t linearized_at_ = 0;   // the count of evaluations
  W remaining_ = largest_finite<W>;  // the Gauss-Newton decrease in this search, and the last
  W last_remaining_ = 0;
  Index slow_steps_ = 0;
  Index failures_ = 0;  // the searches with a failed trial, since the last undamped step
  bool is_watchdog_due_ = false;
  bool has_model_ = false;
  bool is_stale_ = false;
  bool is_examined_ = false;
};

}  // namespace descent::detail
