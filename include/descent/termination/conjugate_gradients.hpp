#pragma once

#include <algorithm>
#include <cmath>

#include "descent/support/random.hpp"
#include "descent/termination/line_test.hpp"

// The directions of the stopping test, by preconditioned conjugate gradients (Nocedal and Wright,
// algorithm 5.3). From g they give the Newton step. From a random vector they find the negative
// curvature that g, which stays in any symmetric subspace, cannot.

namespace descent::detail {

/// What a method has learnt of the Hessian. It makes the test cheaper, and no verdict rests on it.
template <Real T>
class Preconditioner {
 public:
  /// Writes a positive diagonal near the inverse Hessian, unless the method has no estimate.
  virtual bool write_inverse_diagonal(T* /*diagonal*/) const { return false; }
  /// Writes -M gradient, for a positive definite M near the inverse Hessian.
  virtual void newton_step(const T* /*gradient*/, T* /*step*/) {}

 protected:
  ~Preconditioner() = default;
};

template <Real T>
class ConjugateGradients {
  using W = Wide<T>;

 public:
  static constexpr Index columns = 3;

  ConjugateGradients(Evaluator<T>& f, const Axes<T>& axes, Probes<T>& probes, LocalModel<T>& model,
                     LineTest<T>& test)
      : f_(f),
        axes_(axes),
        probes_(probes),
        model_(model),
        test_(test),
        vectors_(f.workspace, f.size, columns) {}

  /// Takes the method's preconditioner, if it is not null and has one, or else the scales as a
  /// diagonal.
  void precondition_by(Preconditioner<T>* method) {
    method_ = method != nullptr && method->write_inverse_diagonal(weights_) ? method : nullptr;
    ratio_ = method_ != nullptr ? 1 : 0;
    least_ratio_ = largest_finite<W>;
    for (Index i = 0; i < f_.size; ++i) {
      weights_[i] = !axes_.is_free(i) ? 0
                    : method_ != nullptr
                        ? std::sqrt(std::clamp(weights_[i], smallest_normal<T>, largest_finite<T>))
                        : axes_.scale(i);
    }
  }

  /// Improves a diagonal by random probes (Bradley and Murray, arXiv:1110.2805). Each round halves
  /// the error of the weights' logarithms. In one probe a row may cancel.
  void equilibrate() {
    if (method_ != nullptr) return;
    constexpr int rounds = 3;  // weights that were off by 1e4 are then off by 3
    constexpr int samples = 3;
    for (int round = 0; round < rounds && measure_responses(samples); ++round) {
      for (Index i = 0; i < f_.size; ++i) {
        if (source_[i] > smallest_normal<T>)
          weights_[i] = std::sqrt(weights_[i]) / std::sqrt(source_[i]);
      }
    }
  }

  /// For each variable, the change of its slope when all move by a difference step. Null if f is
  /// not finite nearby. No run can follow.
  const T* responses() {
    for (Index i = 0; i < f_.size; ++i) weights_[i] = axes_.step(i);
    return measure_responses(1) ? source_ : nullptr;
  }

  /// Goes on until the rest of the Newton step is less than `forcing` of it, or of `tolerance`.
  void solve_for_gradient(W forcing, T tolerance) {
    for (Index k = 0; k < most_steps() && !model_.is_complete(); ++k) {
      const W norm = precondition(model_.residual());
      // The rest is at most the residual over the least eigenvalue.
      const W share = forcing * least_ratio_;
      const bool is_small =
          model_.directions() > 0 && norm <= 2 * forcing * share * model_.decrease() &&
          axes_.length_in_scales(test_.d()) <=
              share * (std::max)(axes_.length_in_scales(model_.step()), tolerance);
      if (!(norm > 0) || is_small || examine(norm) != LineShape::curved) return;
    }
  }

  /// The part of a residual along a direction of zero or negative curvature cannot shrink until the
  /// run meets such a direction. So once a random vector with entries near 1 has shrunk to δ, H is
  /// positive definite, but for a chance below δ. Returns the shape of the last line.
  LineShape solve_for_random_vector() {
    for (Index i = 0; i < f_.size; ++i)
      source_[i] = weights_[i] > 0 ? static_cast<T>(random_.near_unit()) / weights_[i] : 0;
    residuals_ = {};
    for (Index k = 0; !model_.is_complete(); ++k) {
      model_.basis().reduce(source_, nullptr);
      for (Index i = 0; i < f_.size; ++i) scratch_[i] = weights_[i] * source_[i];
      if (const W left = dot(scratch_, scratch_, f_.size); is_finite(left) && left <= delta * delta)
        break;
      const W norm = precondition(source_);
      residuals_.record(norm);
      if (has_passed_peak()) {
        model_.basis().conjugate(test_.d());
        return test_.record(LineShape::flat);
      }
      if (k == most_steps() || residuals_.is_in_null_space())
        return test_.record((std::max)(test_.examine(), LineShape::level));
      const LineShape shape = examine(norm);
      if (shape != LineShape::curved) return shape;
      if (k == 0) leave_out_unused();
    }
    return LineShape::curved;
  }

  /// Whether that run has ended at a positive curvature far below the others. Unless the model
  /// keeps every direction, a run would lose it and find it again without end.
  [[nodiscard]] bool has_passed_peak() const {
    return !model_.is_dense() && residuals_.has_passed_peak();
  }

  /// Later runs leave out the variable that the latest line moves most, and with it the one
  /// eigenvalue of that line (Cauchy's interlacing theorem).
  void leave_out_pivot() {
    weights_[largest_share()] = 0;
    model_.clear();
  }

  /// Later runs leave out the variables that the latest line has moved. Returns whether any was
  /// new.
  bool leave_out_line() {
    bool any = false;
    for (Index i = 0; i < f_.size; ++i) {
      if (weights_[i] > 0 && axes_.takes_part(i, test_.d()[i])) weights_[i] = 0, any = true;
    }
    return any;
  }

  /// Sets `chosen` to 1 for the `count` variables that the latest line moves most, and else to 0.
  void choose_in_line(Index count, T* chosen) const {
    std::fill_n(chosen, f_.size, T{0});
    for (Index k = 0; k < count; ++k) chosen[largest_share(chosen)] = 1;
  }

  /// Whether the gradient has ignored a variable.
  [[nodiscard]] bool has_unused() const { return has_unused_; }

 private:
  static constexpr W delta = 1.0 / 1024;

  /// The norms r'Mr of a run. They grow as the least curvature that it has met falls.
  struct Residuals {
    W latest = 0;
    W least = largest_finite<W>;
    W peak = 0;         ///< since the least
    int overgrown = 0;  ///< steps in a row at which that curvature is rounding

    void record(W norm) {
      latest = norm;
      peak = norm < least ? norm : (std::max)(peak, norm);
      least = (std::min)(least, norm);
      overgrown = rounding_error<T>(norm) > least ? overgrown + 1 : 0;
    }
    /// On the way to a negative curvature it passes 0 too, but within two steps.
    [[nodiscard]] bool is_in_null_space() const { return overgrown > 2; }
    /// A negative curvature would have been met at the peak.
    [[nodiscard]] bool has_passed_peak() const {
      return least < delta * peak && 2 * margin<T> * latest < peak;
    }
  };

  /// The variable that the latest line moves most, among those whose entries in `taken` are 0.
  [[nodiscard]] DESCENT_NOINLINE Index largest_share(const T* taken = nullptr) const {
    Index largest = 0;
    T share = -1;
    for (Index i = 0; i < f_.size; ++i) {
      if (weights_[i] == 0 || (taken != nullptr && taken[i] != 0)) continue;
      if (const T own = std::abs(test_.d()[i]) / weights_[i]; own > share) largest = i, share = own;
    }
    return largest;
  }

  /// Rounding can double the n steps of conjugate gradients.
  [[nodiscard]] Index most_steps() const { return 2 * axes_.free_count(); }

  /// Sets `source_` to the largest |H v| over random vectors v like the weights.
  bool measure_responses(int samples) {
    T* const s = test_.d();
    std::fill_n(source_, f_.size, T{0});
    const T length = axes_.length_in_steps(weights_);
    for (int k = 0; k < samples; ++k) {
      for (Index i = 0; i < f_.size; ++i)
        s[i] = static_cast<T>(random_.near_unit()) * weights_[i] / length;
      if (!probes_.multiply(s, scratch_).finite) return false;
      for (Index i = 0; i < f_.size; ++i)
        source_[i] = (std::max)(source_[i], std::abs(scratch_[i]) * length);
    }
    return true;
  }

  /// Sets d to -M r, and returns r'Mr.
  W precondition(const T* r) {
    T* const d = test_.d();
    for (Index i = 0; i < f_.size; ++i) scratch_[i] = weights_[i] > 0 ? r[i] : 0;
    if (method_ != nullptr) method_->newton_step(scratch_, d);
    for (Index i = 0; i < f_.size; ++i) {
      if (method_ == nullptr || weights_[i] == 0) d[i] = -weights_[i] * (weights_[i] * scratch_[i]);
    }
    return -dot(d, scratch_, f_.size);
  }

  LineShape examine(W norm) {
    const LineShape shape = test_.examine({ratio_ * norm, true});
    if (shape == LineShape::curved)
      least_ratio_ = (std::min)(least_ratio_, ratio_ = test_.curvature() / norm);
    return shape;
  }

  /// After a direction that has moved every variable.
  void leave_out_unused() {
    const T* const y = model_.basis().latest_y();
    for (Index i = 0; i < f_.size; ++i) {
      if (weights_[i] > 0 && y[i] == 0 && f_.here().g[i] == 0) weights_[i] = 0, has_unused_ = true;
    }
  }

  Evaluator<T>& f_;
  const Axes<T>& axes_;
  Probes<T>& probes_;
  LocalModel<T>& model_;
  LineTest<T>& test_;
  Table<T> vectors_;
  // Moves that change f about equally, and 0 for a variable that is left out.
  T* weights_ = vectors_[0];
  T* source_ = vectors_[1];
  T* scratch_ = vectors_[2];
  Preconditioner<T>* method_ = nullptr;
  SplitMix64 random_{0};
  Residuals residuals_;
  W ratio_ = 0;  // of the latest curvature to what the preconditioner expected
  W least_ratio_ = 0;
  bool has_unused_ = false;
};

}  // namespace descent::detail
