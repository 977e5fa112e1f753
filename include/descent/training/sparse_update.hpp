#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "descent/step/dense_step.hpp"
#include "descent/training/moving_average.hpp"

namespace descent::detail {

/// DenseUpdate for a loss that writes a SparseGradient. Its cost does not grow with x. The
/// optimizer must be built in.
template <Optimizer O>
class SparseUpdate {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;
  static constexpr Extent extent = extent_of<V>;

 public:
  static constexpr bool is_sparse = true;

  SparseUpdate(O& optimizer, const Box<T>& box, const V& x, bool /*accumulates*/)
      : optimizer_(optimizer), box_(box), sum_(x), further_(x) {}

  [[nodiscard]] const Plan<T>& plan() const { return plan_of(optimizer_); }

  Wide<T> evaluate(const V& x, bool first, const auto& loss) {
    latest_ = first ? &sum_ : &further_;
    if (first) is_scaled_ = false;
    latest_->clear();
    Access::pieces(*latest_).drop_frozen(plan().frozen_segments());
    const auto value = static_cast<Wide<T>>(loss(*latest_));
    require_shape<V>(x, "x", Access::shape(*latest_), "the x of the sparse gradient");
    return value;
  }

  [[nodiscard]] Magnitude<T> measure_batch(const V& x) const { return measure(x, *latest_); }

  [[nodiscard]] Refusal refusal_of_batch(const V& x) const {
    return with_operands(x, *latest_,
                         [&](const auto& all) { return find_non_finite(plan().segments(), all); });
  }

  /// Batches are weighted by their samples, and `measure_sum` divides by the total.
  void accumulate(Index samples, Index total) {
    if (!std::exchange(is_scaled_, true))
      Access::pieces(sum_).scale(static_cast<T>(total - samples));
    Access::pieces(sum_).add_multiple(static_cast<T>(samples), Access::pieces(further_),
                                      Access::shape(sum_).size());
  }

  [[nodiscard]] Magnitude<T> measure_sum(const V& x, Index total) const {
    Access::pieces(sum_).scale(1 / static_cast<T>(total));
    return measure(x, sum_);
  }

  [[nodiscard]] Wide<T> euclidean_norm(const V& x) const {
    return with_operands(x, sum_, [&](const auto& all) {
      return detail::euclidean_norm<extent>(plan(), all, box_);
    });
  }

  /// Callbacks get a V. It is 0 between updates, so that only the pieces need be written.
  auto with_dense_gradient(const V& x, const auto& use) {
    if (size_of(dense_) != size_of(x)) {
      resize(dense_, shape_as<V>(x));
      std::fill_n(data_of(dense_), size_of(x), T{0});
    }
    Access::pieces(sum_).write_to(data_of(dense_));
    const auto reply = use(std::as_const(dense_));
    Access::pieces(sum_).for_each([&](Index index, Index count, const T* /*values*/) {
      std::fill_n(data_of(dense_) + index, count, T{0});
    });
    return reply;
  }

  Refusal step(V& x, const Magnitude<T>& size, MovingAverage<V>& average, std::int64_t now,
               bool /*is_mini_batch*/) {
    previous_.assign(Access::pieces(sum_), data_of(x));
    if (average.is_on()) {
      previous_.for_each([&](Index index, Index count, const T* /*values*/) {
        average.add_entries(x, index, count, now);
      });
    }
    const DriverWork<T> work{box_};
    return with_operands(x, sum_, [&](const auto& all) {
      return Access::engine(optimizer_).step(all, &size, work);
    });
  }

  [[nodiscard]] bool moved(const V& x) const { return previous_.differs_from(data_of(x)); }

  [[nodiscard]] V previous(const V& x) {
    V point = x;
    previous_.write_to(data_of(point));
    return point;
  }

  static void start_from(const V& /*x*/) {}

 private:
  static auto with_operands(const V& x, const SparseGradient<V>& g, const auto& use) {
    Access::pieces(g).merge();
    const GradientLister<T> list = Access::pieces(g);
    return use(lazy_operands(view_for_step(x), shape_as<V>(x), list));
  }

  [[nodiscard]] Magnitude<T> measure(const V& x, const SparseGradient<V>& g) const {
    const bool needs_norm = plan().needs_norm();
    return with_operands(x, g, [&](const auto& all) {
      return detail::measure<extent>(plan(), all, needs_norm ? box_ : Box<T>{}, needs_norm, false);
    });
  }

  O& optimizer_;
  const Box<T> box_;
  SparseGradient<V> sum_;
  SparseGradient<V> further_;
  SparseGradient<V>* latest_ = &sum_;
  bool is_scaled_ = false;
  Pieces<T> previous_;  // the entries of x that the last step changed
  V dense_ = blank<V>();
};

}  // namespace descent::detail
