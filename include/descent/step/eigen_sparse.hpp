#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <utility>

#include "descent/core/parameters.hpp"
#include "descent/step/runs.hpp"

// Sparse gradients, read through their compressed arrays so that <Eigen/SparseCore> is not needed.

namespace descent::detail {

template <class E>
concept Compressed = SparseExpression<E> && requires(const E& e) { e.valuePtr(); };

/// `g` itself if it is stored, else its value.
template <SparseExpression G>
decltype(auto) compressed(const G& g) {
  if constexpr (Compressed<G>) {
    return g;
  } else {
    return typename G::PlainObject(g);
  }
}

/// An Eigen sparse matrix as the gradient of a V.
template <Parameter V, Compressed G, Real T = ScalarOf<V>>
class SparseEntries {
 public:
  explicit SparseEntries(const G& g) : g_(&g) {
    for (Index outer = 0; outer < g.outerSize(); ++outer) {
      Index previous = -1;
      for (auto [at, end] = stored(outer); at < end; ++at) {
        if (inner(at) <= previous || inner(at) >= g.innerSize()) {
          reject({"the sparse gradient has index ", inner(at), " after ", previous,
                  ", but its indices must increase and stay below ", g.innerSize()});
        }
        previous = inner(at);
      }
    }
  }

  /// Copies a range of entries, with zeros where nothing is stored.
  void read(Index begin, Index count, T* to) const {
    std::fill_n(to, count, T{0});
    if (count == 0) return;
    const Index first = transposed ? begin : begin / g_->innerSize();
    const Index last = transposed ? begin + (std::min<Index>)(count, g_->outerSize()) - 1
                                  : (begin + count - 1) / g_->innerSize();
    for (Index k = first; k <= last; ++k) {
      const Index outer = k % g_->outerSize();
      const auto [from, end] = stored(outer);
      const auto* indices = g_->innerIndexPtr();
      const auto before = [&](Index index) { return flat_index(outer, index) < begin; };
      for (Index at = std::partition_point(indices + from, indices + end, before) - indices;
           at < end && flat_index(outer, inner(at)) < begin + count; ++at) {
        to[flat_index(outer, inner(at)) - begin] = g_->valuePtr()[at];
      }
    }
  }

  /// Lists the stored entries alone.
  void add_stored(RunList<T>& list) const {
    for (Index outer = 0; outer < g_->outerSize(); ++outer) {
      for (auto [at, end] = stored(outer); at < end;) {
        Index count = 1;
        while (!transposed && at + count < end && inner(at + count) == inner(at) + count) ++count;
        list.add(flat_index(outer, inner(at)), count, g_->valuePtr() + at);
        at += count;
      }
    }
  }

 private:
  static constexpr bool transposed = !is_vector<V> && is_row_major<V> != bool{G::IsRowMajor != 0};

  [[nodiscard]] Index inner(Index at) const { return g_->innerIndexPtr()[at]; }

  [[nodiscard]] Index flat_index(Index outer, Index index) const {
    return transposed ? (index * g_->outerSize()) + outer : (outer * g_->innerSize()) + index;
  }

  /// Where one row or column lies in the arrays. A SparseVector has no outer indices.
  [[nodiscard]] std::pair<Index, Index> stored(Index outer) const {
    const auto* starts = g_->outerIndexPtr();
    if (starts == nullptr) return {0, g_->nonZeros()};
    const auto* counts = g_->innerNonZeroPtr();
    return {starts[outer], counts == nullptr ? starts[outer + 1] : starts[outer] + counts[outer]};
  }

  const G* g_;
};

}  // namespace descent::detail
