#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "descent/core/evaluator.hpp"
#include "descent/derivatives/differences/samples.hpp"
#include "descent/support/random.hpp"

namespace descent::detail {

/// Finds the entries of a long gradient that are most likely to be wrong. It compares the gradient
/// with the values along a random direction within a range of entries, and halves the worst ranges.
template <Real T>
class SuspectSearch {
  using W = Wide<T>;

 public:
  /// Each sample of f leaves its gradient in `sampled`. `error` is that of one value, and `step` is
  /// relative to each variable.
  SuspectSearch(const Samples<T>& f, W error, T step, const T* gradient, const Point<T>& sampled)
      : f_(&f), error_(error), step_(step), gradient_(gradient), sampled_(&sampled) {}

  /// Every block that ends at one of `block_ends` gives at least one suspect.
  std::vector<Index> suspects(const std::vector<Index>& block_ends) {
    const Index longest = (f_->size + range_count - 1) / range_count;
    std::vector<Range> ranges;
    std::vector<Index> found;
    Index begin = 0;
    for (const Index end : block_ends) {
      const auto first = static_cast<std::ptrdiff_t>(ranges.size());
      for (; begin < end; begin = ranges.back().end) {
        ranges.push_back(test(begin, (std::min)(begin + longest, end)));
      }
      const auto worst = std::max_element(ranges.begin() + first, ranges.end());
      if (worst == ranges.end()) continue;
      found.push_back(narrow(*worst));
      ranges.erase(worst);
    }
    for (int k = 0; k < ranges_narrowed && !ranges.empty(); ++k) {
      const auto worst = std::max_element(ranges.begin(), ranges.end());
      found.push_back(narrow(*worst));
      ranges.erase(worst);
    }
    return found;
  }

 private:
  // Together about 600 calls for a million entries.
  static constexpr Index range_count = 64;
  static constexpr int ranges_narrowed = 8;

  struct Range {
    Index begin;
    Index end;
    W score;  ///< the disagreement, in units of what noise and curvature explain
    bool operator<(const Range& other) const { return score < other.score; }
  };

  Index narrow(Range range) {
    while (range.end - range.begin > 1) {
      const Index middle = range.begin + ((range.end - range.begin) / 2);
      const Range left = test(range.begin, middle);
      range = (std::max)(left, test(middle, range.end));
    }
    return range.begin;
  }

  Range test(Index begin, Index end) {
    // An entry near 0 moves as far as its neighbours do on average.
    W typical = 0;
    for (Index i = begin; i < end; ++i) typical += std::abs(f_->x[i]) / static_cast<W>(end - begin);
    const auto least_size = static_cast<T>(typical > 0 ? typical : 1);
    const auto shift = [&](Index i) {
      const std::uint64_t bits = SplitMix64(static_cast<std::uint64_t>(i)).next();
      const T weight = static_cast<T>(128 + (bits % 128)) / (bits >> 63U != 0 ? 256 : -256);
      return step_ * weight * (std::max)(std::abs(f_->x[i]), least_size);
    };
    W disagreement = 0;
    W nonlinearity = 0;  // the change of the gradient that a parabola does not explain
    for (const T side : {T{1}, T{-1}}) {
      const auto to = [&](Index i) { return side * shift(i); };
      W rise = 0;
      f_->shifted(begin, end, to, &rise);
      rise -= *f_->value;
      for (Index i = begin; i < end; ++i) {
        const W move = W{f_->moved(i, to(i))} - f_->x[i];
        rise -= gradient_[i] * move;
        nonlinearity += side * (W{sampled_->g[i]} - gradient_[i]) * move;
      }
      disagreement += side * rise;
    }
    disagreement -= nonlinearity / 3;  // Simpson's rule
    const W score =
        std::abs(disagreement) / (std::abs(nonlinearity) + (4 * error_) + smallest_normal<W>);
    return {begin, end, is_finite(score) ? score : largest_finite<W>};
  }

  const Samples<T>* f_;
  W error_;
  T step_;
  const T* gradient_;
  const Point<T>* sampled_;
};

}  // namespace descent::detail
