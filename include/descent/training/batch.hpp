#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <span>
#include <type_traits>

#include "descent/core/objective.hpp"
#include "descent/step/sparse_gradient.hpp"

namespace descent {

/// The indices of some samples, and their place in the run.
struct Batch : std::span<const Eigen::Index> {
  using Samples = std::span<const Eigen::Index>;
  using Samples::Samples;
  Batch(Samples samples) : Samples(samples) {}

  std::int64_t epoch = 0;      ///< counted from 1
  std::int64_t iteration = 0;  ///< updates so far
  /// For dropout and augmentation. It depends on the run's seed and the batch's place alone.
  std::uint64_t seed = 0;

  /// This batch with other samples.
  [[nodiscard]] Batch with(Samples samples) const {
    Batch other = *this;
    static_cast<Samples&>(other) = samples;
    return other;
  }
};

/// `f(x, batch, g)` returns the mean loss over the batch and writes its gradient into g.
template <class F, class V, class B = Batch>
concept Loss = Parameter<V> && detail::Differentiates<std::remove_reference_t<F>, V, B> &&
               !detail::CopiesGradient<std::remove_reference_t<F>, V, B>;

/// The same where g is a `SparseGradient<V>&`.
template <class F, class V, class B = Batch>
concept SparseLoss = Parameter<V> && !detail::Differentiates<std::remove_reference_t<F>, V, B> &&
                     requires(F& f, const V& x, B batch, SparseGradient<V>& g) {
                       requires Number<std::remove_cvref_t<decltype(f(x, batch, g))>>;
                     };

}  // namespace descent
