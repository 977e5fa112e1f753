#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "descent/solvers/automatic/proximal_step.hpp"
#include "descent/termination/termination.hpp"

// The automatic rate. It is the inverse of the curvature over the last step (Barzilai and Borwein,
// 1988), by the ABBmin rule (Frassoldati, Zanni and Zanghirati, 2008). A step must end below the
// highest of the last few values (Grippo, Lampariello and Lucidi, 1986), or it is tried again
// shorter. Momentum restarts then, and wherever it leads uphill (O'Donoghue and Candès, 2015).

namespace descent::detail {

/// The latest `Count` numbers. The first one also stands for those that are still to come.
template <Real T, std::size_t Count>
class Recent {
 public:
  void add(T number) {
    if (added_ == 0) numbers_.fill(number);
    numbers_[added_++ % Count] = number;
  }
  [[nodiscard]] bool empty() const { return added_ == 0; }
  [[nodiscard]] T least() const { return *std::min_element(numbers_.begin(), numbers_.end()); }
  [[nodiscard]] T most() const { return *std::max_element(numbers_.begin(), numbers_.end()); }

 private:
  std::array<T, Count> numbers_{};
  std::size_t added_ = 0;
};

/// Chooses rates and takes steps. It adds the penalties of the segments itself.
template <Real T>
class SpectralSearch final : public Method<T> {
  using W = Wide<T>;
  using Secant = typename ProximalStep<T>::Secant;

 public:
  SpectralSearch(Evaluator<T>& f, Termination<T>& termination, const Segments<T>& segments,
                 bool looks_ahead, T momentum);

  std::optional<Stop> advance();
  /// The first that the next step will try.
  [[nodiscard]] T rate() const { return rate_; }

  /// Whether the least recent curvature puts the minimum within the stopping test's tolerance.
  [[nodiscard]] bool seems_converged() const override {
    const T scale = variable_scale(extent_, start_extent_, T{1});
    return !long_rates_.empty() &&
           f_.iterate.gradient_norm * long_rates_.most() <= wanted_step(f_.x_tolerance) * scale;
  }

  DESCENT_NOINLINE bool step() override {
    const PointView<T> point = f_.iterate.view();
    const W noise = (std::max)(2 * f_.value_noise(),
                               rounding_error<T>(reference_) + rounding_error<T>(point.value));
    has_backtracked_ = false;
    for (int trials = 0; trials < most_trials; ++trials) {
      const T momentum = has_velocity_ ? momentum_ : 0;
      has_velocity_ = false;
      const auto placed = step_.place(point, rate_, momentum, f_.trial.x);
      if (!is_finite(placed.distance)) {
        backtrack();
      } else if (placed.distance == 0) {
        if (has_backtracked_) break;
        if (momentum == 0) set_rate(rate_ / least_shrinkage);
      } else {
        if (!f_.evaluate()) break;
        extent_ = placed.extent;
        const Secant secant = step_.measure(point, f_.trial.view(), rate_);
        if (judge(secant, f_.trial.value + placed.penalty, momentum, noise)) {
          f_.accept(secant.gradient_norm);
          return true;
        }
      }
    }
    return false;
  }

  [[nodiscard]] W merit(W /*value*/) const override { return reference_; }

 private:
  // These four are usual for the methods above. Others nearby solve as many of the tuning problems.
  static constexpr std::size_t value_memory = 10;
  static constexpr std::size_t rate_memory = 5;
  static constexpr W least_alignment = static_cast<W>(0.8);
  static constexpr W sufficient_decrease = static_cast<W>(1e-4);
  /// The first step moves x by this share of its size, which makes it independent of the scale of
  /// f.
  static constexpr W first_move = static_cast<W>(0.1);
  /// Without positive curvature there is nothing to aim at.
  static constexpr W growth = 4;
  static constexpr W least_shrinkage = static_cast<W>(0.1);
  static constexpr W most_shrinkage = static_cast<W>(0.5);
  /// Enough to halve a move until it is lost in rounding.
  static constexpr int most_trials = 100;

  void set_rate(W rate) {
    rate_ = static_cast<T>(std::clamp<W>(rate, smallest_normal<T>, largest_finite<T>));
  }

  void backtrack(W factor = least_shrinkage) {
    set_rate(rate_ * std::clamp(factor, least_shrinkage, most_shrinkage));
    has_backtracked_ = true;
  }

  /// Returns whether the trial is accepted, and sets the rate either way.
  bool judge(const Secant& secant, W value, T momentum, W noise) {
    const auto [ss, su, uu, slope, gradient_norm] = secant;
    if (!is_finite(value) || !is_finite(ss + uu) || !is_finite(slope)) {
      backtrack();
      return false;
    }
    // Momentum lengthens a step by up to 1 / (1 - μ), but not the decrease.
    const W decrease = W{ss} / rate_ * (1 - momentum) * (1 - momentum);
    const bool is_convex = su > 0 && uu > 0;
    if (value > reference_ + noise - product(sufficient_decrease, decrease)) {
      backtrack(is_convex ? su / uu : most_shrinkage);
      return false;
    }
    values_.add(value);
    reference_ = (std::min)(reference_, values_.most());
    has_velocity_ = slope <= 0;
    if (!is_convex) {
      set_rate(growth * rate_);
      return true;
    }
    const W long_rate = rate_ * (W{ss} / su);
    const W short_rate = rate_ * (W{su} / uu);
    long_rates_.add(long_rate);
    short_rates_.add(short_rate);
    // The two agree where the step is an eigenvector of the Hessian. Short steps lead to one.
    set_rate(short_rate < least_alignment * long_rate ? short_rates_.least() : long_rate);
    return true;
  }

  Evaluator<T>& f_;
  Termination<T>& termination_;
  ProximalStep<T> step_;
  T momentum_;
  T rate_ = 1;
  T extent_ = 0;  // the largest entry of x
  T start_extent_ = 0;
  W reference_ = 0;  // the value, with its penalty, that the next step must end below
  Recent<W, value_memory> values_;
  Recent<W, value_memory> long_rates_;
  Recent<W, rate_memory> short_rates_;
  bool has_velocity_ = false;
  bool has_backtracked_ = false;  // in this step
};

template <Real T>
SpectralSearch<T>::SpectralSearch(Evaluator<T>& f, Termination<T>& termination,
                                  const Segments<T>& segments, bool looks_ahead, T momentum)
    : f_(f), termination_(termination), step_(f, segments, looks_ahead), momentum_(momentum) {
  f.bind();
  std::copy_n(f.iterate.x, f.size, f.trial.x);  // no step writes the frozen entries
  const auto here = step_.place(f.iterate.view(), 0, 0, f.trial.x);
  start_extent_ = extent_ = here.extent;
  reference_ = f.iterate.value + here.penalty;
  values_.add(reference_);
  const W gradient_norm = f.iterate.gradient_norm;
  termination.progress = {reference_, gradient_norm};
  if (gradient_norm > 0) set_rate(first_move * (extent_ > 0 ? extent_ : 1) / gradient_norm);
}

template <Real T>
std::optional<Stop> SpectralSearch<T>::advance() {
  return termination_.advance(*this);
}

DESCENT_COMPILED_CLASS(SpectralSearch);

}  // namespace descent::detail
