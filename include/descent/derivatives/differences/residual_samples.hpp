#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>

#include "descent/core/parameters.hpp"
#include "descent/derivatives/differences/samples.hpp"
#include "descent/support/random.hpp"

namespace descent::detail {

/// Lets the steps for a Jacobian be chosen as for a gradient. It reduces each sample of the
/// residuals to one number, and keeps the latest samples for the columns.
template <Parameter R, Real T>
class ResidualSamples {
  using W = Wide<T>;

 public:
  ResidualSamples(const R& residuals, const T* x, const T* probe, Index size)
      : residuals_(&residuals), x_(x), probe_(probe), size_(size) {}

  /// The weights are uneven and of both signs, so that no change in the residuals cancels. They
  /// must not repeat either, or the two flanks of a peak that moves would.
  [[nodiscard]] static W sum(const R& r) {
    static constexpr std::array<double, 7> weights{1, -0.61, 0.83, 0.57, -0.92, 0.74, -0.68};
    W total = 0;
    SplitMix64 random(0);
    for (Index first = 0; first < r.size(); first += 7) {
      const Index count = (std::min<Index>)(7, r.size() - first);
      W part = 0;
      for (Index k = 0; k < count; ++k) part += weights.data()[k] * r.data()[first + k];
      const double draw = random.uniform() - 0.5;
      total += first == 0 ? part : (draw + std::copysign(0.5, draw)) * part;
    }
    return total;
  }

  [[nodiscard]] W magnitude() const {
    return (std::max<W>)(std::abs(sum(*residuals_)), flat(*residuals_).matrix().norm());
  }

  /// Keeps what `compute(r)` writes for the current probe, and returns its sum.
  template <class Compute>
  W add(const Compute& compute) {
    Sample& sample = latest_[next_++ % latest_.size()];
    sample.index = -1;
    compute(sample.residuals);
    require_shape<R>(sample.residuals, "the residuals", shape_as<R>(*residuals_), "before");
    const auto [in_x, in_probe] = std::mismatch(x_, x_ + size_, probe_);
    if (in_x != x_ + size_ && std::equal(in_x + 1, x_ + size_, in_probe + 1)) {
      sample.index = in_x - x_;
      sample.entry = *in_probe;
    }
    return sum(sample.residuals);
  }

  template <class J>
  void write_column(const Samples<T>& f, Index i, const Parabola<T>& points, J& jacobian) {
    using S = ScalarOf<R>;
    auto entries = jacobian.col(static_cast<Eigen::Index>(i));
    auto column = entries.array();
    if (points.step == 0) return void(column.setZero());
    const auto here = flat(*residuals_);
    const auto to_a = static_cast<S>(points.a - x_[i]);
    const auto to_b = static_cast<S>(points.b - x_[i]);
    column = flat(at(f, i, points.a)) - here;
    if (points.a == points.b) {
      column /= to_a;
    } else {
      const auto [for_a, for_b] = slope_weights(to_a, to_b);
      column = (for_a * column) + (for_b * (flat(at(f, i, points.b)) - here));
    }
  }

 private:
  struct Sample {
    R residuals = blank<R>();
    Index index = -1;  ///< the one variable that was moved
    T entry = 0;
  };

  const R& at(const Samples<T>& f, Index i, T entry) {
    for (const Sample& sample : latest_) {
      if (sample.index == i && sample.entry == entry) return sample.residuals;
    }
    static_cast<void>(f.with_entry(i, entry));
    return latest_[(next_ - 1) % latest_.size()].residuals;
  }

  const R* residuals_;
  const T* x_;
  const T* probe_;
  Index size_;
  std::array<Sample, 4> latest_;  ///< those of a step, and of the one that it was compared with
  std::size_t next_ = 0;
};

}  // namespace descent::detail
