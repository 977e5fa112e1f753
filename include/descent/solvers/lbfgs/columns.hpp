#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "descent/solvers/lbfgs/inverse_hessian.hpp"

namespace descent::detail {

/// S or Y, from the oldest pair to the newest. A processor's prefetcher follows each load
/// instruction, so each of the first columns has its own: in a plain loop they are read at half the
/// speed.
template <Real T, Index Size>
class Columns {
 public:
  static constexpr std::size_t batch = Size < 0 ? 10 : (std::min)(useful_pairs(Size), Index{10});

  DESCENT_INLINE Columns(const Pairs<T>& pairs, const T* cells, Index first = 0)
      : pairs_(pairs),
        cells_(cells),
        count_((std::min)(static_cast<std::size_t>(pairs.count - first), batch)) {
    for (std::size_t k = 0; k < count_; ++k) batch_[k] = column(first + static_cast<Index>(k));
  }

  /// The number of columns in the batch that starts at `first`.
  [[nodiscard]] DESCENT_INLINE std::size_t count() const { return count_; }

  /// Calls `visit(k, pack)` for each of those.
  template <class P, class Visit>
  DESCENT_INLINE void for_each(const At<P>& at, const Visit& visit) const {
    unrolled<batch>(count_, [&](std::size_t k) DESCENT_INLINE_LAMBDA { visit(k, at(batch_[k])); });
  }

  /// A pack of the product of all columns and a vector. `first` must be 0.
  template <class P>
  DESCENT_INLINE P times(const At<P>& at, const T* vector) const {
    P sum = 0;
    for_each(at,
             [&](std::size_t k, const P& pack) DESCENT_INLINE_LAMBDA { sum += vector[k] * pack; });
    for (Index j = batch; j < pairs_.count; ++j) sum += vector[j] * at(column(j));
    return sum;
  }

 private:
  [[nodiscard]] DESCENT_INLINE const T* column(Index j) const {
    return cells_ + (pairs_.slot(j) * pairs_.stride);
  }

  const Pairs<T>& pairs_;
  const T* cells_;
  std::size_t count_;
  std::array<const T*, batch> batch_{};
};

/// Writes the products of each column with two vectors, interleaved.
template <Real T, Index Size>
void multiply_columns(const Passes<T, Size>& passes, const Pairs<T>& pairs, const T* cells,
                      T* products, const T* one, const T* other) {
  constexpr Index batch = Columns<T, Size>::batch;
  for (Index first = 0; first < pairs.count; first += batch) {
    const Columns<T, Size> columns(pairs, cells, first);
    passes.template accumulate<2 * batch>(
        products + (2 * first), 2 * columns.count(),
        [&](const auto& at, auto& sums) DESCENT_INLINE_LAMBDA {
          const std::array vectors{at(one), at(other)};
          columns.for_each(at, [&](std::size_t k, const auto& column) DESCENT_INLINE_LAMBDA {
            sums[2 * k] += column * vectors[0];
            sums[(2 * k) + 1] += column * vectors[1];
          });
        });
  }
}

/// The result of `subtract_columns`: `factor` `weights` `base` - the columns times `coefficients`.
template <Real T>
struct Combination {
  const T* coefficients;
  const T* base;
  T factor;
  const T* weights = nullptr;  ///< of the entries of the base; null for ones
  const T* mask = nullptr;  ///< unless it is null, the result changes only where this is positive
};

/// Writes that result, and returns its product with g.
template <Real T, Index Size>
T subtract_columns(const Passes<T, Size>& passes, const Pairs<T>& pairs, const T* cells,
                   const Combination<T>& terms, const T* g, T* result) {
  const Columns<T, Size> columns(pairs, cells);
  const Combination<T> own = terms;  // which no store can alias
  return passes.template reduce<1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
    auto sum = own.weights != nullptr ? own.factor * at(own.weights) : own.factor;
    sum = (sum * at(own.base)) - columns.times(at, own.coefficients);
    if (own.mask != nullptr) sum = select(at(own.mask) > 0, sum, at(result));
    at.set(result, sum);
    return std::array{at(g) * sum};
  })[0];
}

}  // namespace descent::detail
