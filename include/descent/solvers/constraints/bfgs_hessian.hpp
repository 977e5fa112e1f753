#pragma once

#include <algorithm>
#include <cmath>
#include <memory>

#include "descent/solvers/constraints/dense_factor.hpp"
#include "descent/solvers/constraints/lagrangian_hessian.hpp"

namespace descent::detail {

/// A dense estimate, which Powell's damped BFGS update keeps positive definite (Nocedal and Wright,
/// "Numerical Optimization", procedure 18.2).
template <Real T>
class BfgsHessian final : public LagrangianHessian<T> {
  using W = Wide<T>;

 public:
  static std::unique_ptr<LagrangianHessian<T>> make() { return std::make_unique<BfgsHessian>(); }
  [[nodiscard]] std::unique_ptr<LagrangianHessian<T>> clone() const override {
    return std::make_unique<BfgsHessian>(*this);
  }

  void reset(Index size, Index rows, W curvature) override {
    size_ = size;
    entries_.assign(size * size, 0);
    for (Index j = 0; j < size; ++j) column(j)[j] = curvature;
    product_.resize(size);
    damped_.resize(size);
    factor_.reserve(size, rows);
    is_guess_ = true;
  }

  void rescale(const W* ratios, W factor) override {
    for (Index j = 0; j < size_; ++j) {
      for (Index i = 0; i < size_; ++i) column(j)[i] *= factor * (ratios[i] * ratios[j]);
    }
  }

  [[nodiscard]] W mean_diagonal() const override {
    W sum = 0;
    for (Index j = 0; j < size_; ++j) sum += entries_[j * (size_ + 1)];
    return sum / static_cast<W>((std::max)(size_, Index{1}));
  }

  bool learn(const W* s, const W* y, bool is_conjugate) override {
    constexpr W most_shift = 1e-11;  // beyond it, rounding has cost the matrix its definiteness
    W* const product = product_.data();
    multiply_by_hessian(s, product);
    W modelled = dot(s, product, size_);
    const W measured = dot(s, y, size_);
    if (modelled < 0 || this->shift > most_shift || !is_finite(modelled)) return false;
    if (modelled == 0 || !is_finite(dot(y, y, size_))) return true;
    if (measured > 0) {
      // The first step sets the scale of the guess. A later one may lower it a little, since the
      // update is slow to undo too much curvature (Al-Baali, 1998).
      constexpr W least_factor = 0.7;
      constexpr W least_first_factor = 0.01;
      const W ratio = measured / modelled;
      const W factor = is_guess_      ? (std::max)(ratio, least_first_factor)
                       : is_conjugate ? 1
                                      : std::clamp(ratio, least_factor, W{1});
      for (W& entry : entries_) entry *= factor;
      for (W& entry : product_) entry *= factor;
      modelled *= factor;
    }
    is_guess_ = false;
    // One update lowers the curvature along s by no more.
    const W least_share = is_conjugate ? 1e-6 : 0.2;
    const W weight = measured >= least_share * modelled
                         ? 1
                         : (1 - least_share) * modelled / (modelled - measured);
    for (Index j = 0; j < size_; ++j) damped_[j] = (weight * y[j]) + ((1 - weight) * product[j]);
    const W curvature = dot(s, damped_.data(), size_);
    for (Index j = 0; j < size_; ++j) {
      const W added = damped_[j] / curvature;
      const W removed = product[j] / modelled;
      for (Index i = 0; i < size_; ++i)
        column(j)[i] += (added * damped_[i]) - (removed * product[i]);
    }
    return true;
  }

 private:
  [[nodiscard]] W* column(Index j) { return entries_.data() + (j * size_); }

  void multiply_by_hessian(const W* d, W* result) const override {
    if (size_ == 0) return;
    detail::multiply<W>({entries_.data(), size_, size_}, {d, size_, 1}, {result, size_, 1},
                        ProductUpdate::assign);
  }
  bool try_factor(const CompressedRows<W>& jacobian) override {
    return factor_.factor(*this, jacobian, entries_.data());
  }
  void substitute(const CompressedRows<W>& jacobian, W* right) override {
    factor_.substitute(*this, jacobian, right);
  }

  Index size_ = 0;
  bool is_guess_ = true;  // no step has given it a scale
  Array<W> entries_;
  Array<W> product_;
  Array<W> damped_;
  DenseFactor<W> factor_;
};

}  // namespace descent::detail
