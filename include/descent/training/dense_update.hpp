#pragma once

#include <cstdint>
#include <utility>

#include "descent/step/dense_step.hpp"
#include "descent/training/moving_average.hpp"

namespace descent::detail {

/// The gradient of one update of `train`, and the step on it, for a loss that writes a V.
template <Optimizer O>
class DenseUpdate {
  using V = ParametersOf<O>;
  using T = ScalarOf<V>;

 public:
  static constexpr bool is_sparse = false;

  DenseUpdate(O& optimizer, const Box<T>& box, const V& x, bool accumulates)
      : step_(optimizer, box, x), sum_(x), further_(accumulates ? x : blank<V>()) {}

  [[nodiscard]] const Plan<T>& plan() const { return step_.plan(); }

  /// Runs `loss(g)` on a g of zeros. The first batch of an update writes its gradient in place.
  DESCENT_INLINE Wide<T> evaluate(const V& x, bool first, const auto& loss) {
    latest_ = first ? &sum_ : &further_;
    const bool is_zero = first && std::exchange(sum_is_zero_, false);
    return with_fresh_gradient(x, *latest_, [&] { return loss(*latest_); }, is_zero);
  }

  [[nodiscard]] DESCENT_INLINE Magnitude<T> measure_batch(const V& x) const {
    return step_.measure(x, *latest_, false);
  }
  [[nodiscard]] Refusal refusal_of_batch(const V& x) const { return step_.refusal(x, *latest_); }

  /// Adds a further batch, which has `samples` of the `total` so far.
  void accumulate(Index samples, Index total) {
    // A running mean, which cannot overflow as a sum could.
    const T share = static_cast<T>(samples) / static_cast<T>(total);
    passes_over(sum_).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      at.set(data_of(sum_), ((1 - share) * at(data_of(sum_))) + (share * at(data_of(further_))));
    });
  }

  /// After the last of several batches.
  [[nodiscard]] Magnitude<T> measure_sum(const V& x, Index /*total*/) const {
    return step_.measure(x, sum_, false);
  }

  [[nodiscard]] Wide<T> euclidean_norm(const V& x) const { return step_.euclidean_norm(x, sum_); }

  auto with_dense_gradient(const V& /*x*/, const auto& use) const { return use(sum_); }

  /// x is iterate number `now`.
  DESCENT_INLINE Refusal step(V& x, const Magnitude<T>& size, MovingAverage<V>& average,
                              std::int64_t now, bool is_mini_batch) {
    const Refusal refusal = step_(x, sum_, size, average.data(), average.weight_at(now),
                                  is_mini_batch ? CumulativePenalty<T>::prepare_dense : nullptr);
    if (refusal) return refusal;
    average.mark_added(now);
    sum_is_zero_ = true;
    return {};
  }

  [[nodiscard]] DESCENT_INLINE bool moved(const V& x) { return step_.moved(x); }

  /// x before the last step.
  [[nodiscard]] V previous(const V& /*x*/) const { return step_.previous(); }

  /// After x was replaced by that of a checkpoint.
  void start_from(const V& x) { step_.start_from(x); }

 private:
  DenseStep<O> step_;
  V sum_;
  V further_;
  V* latest_ = &sum_;
  bool sum_is_zero_ = false;
};

}  // namespace descent::detail
