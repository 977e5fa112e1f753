#pragma once

#include <algorithm>
#include <array>

#include "descent/solvers/lbfgs/pairs.hpp"

// The diagonal D from which the inverse Hessian starts. A pair (s, y) has the misfit
// (s'D^-1 s / s'y) (y'D y / s'y), which is 1 if D maps y to a multiple of s, and larger otherwise.
// Let A and B be the sums of s^2 / s'y and of y^2 / s'y over many pairs, entry by entry. The
// product of the two means is least for D = sqrt(A / B), so a few pairs show every entry, at any
// size.
//
// A D that keeps changing spoils conjugacy. So it is only rescaled, unless a review finds that the
// estimate from the earlier pairs fits the latest ones better.

namespace descent::detail {

template <Real T, Index Size>
class Diagonal {
 public:
  static constexpr Index columns = 3;

  void attach(const ColumnView<T>& cells) { cells_ = cells; }

  /// Lets `write(entries)` set D. `is_costly` if the pairs are too few to make up for a change.
  void restart(Index size, bool is_costly, const std::invocable<T*> auto& write) {
    write(entries());
    for (Index i = 0; i < size; ++i) {
      entries()[i] = std::clamp(entries()[i], least_entry, 1 / least_entry);
      a_sums()[i] = b_sums()[i] = 0;
    }
    scale_ = 1;
    a_total_ = b_total_ = 0;
    waited_ = 0;
    caution_ = is_costly ? cautious : eager;
    interval_ = caution_.shortest_interval;
    gain_to_exceed_ = is_costly ? largest_finite<T> : 0;
    ++version_;
  }

  template <class P>
  DESCENT_INLINE P operator()(const At<P>& at) const {
    return at(entries()) * scale_;
  }
  T operator[](Index i) const { return entries()[i] * scale_; }

  /// D is the product of these two.
  [[nodiscard]] DESCENT_INLINE T* entries() const { return cells_[0]; }
  [[nodiscard]] T scale() const { return scale_; }
  /// Changes whenever the entries do.
  [[nodiscard]] Index version() const { return version_; }

  /// Takes the scale that suits a new pair. Returns whether a review is due.
  bool rescale(T scale) {
    scale_ = scale;
    return ++waited_ == interval_;
  }

  /// Adds the pairs since the last review to A and B, and may change D. `sy(j)` is s'y of pair j.
  DESCENT_NOINLINE void review(const Passes<T, Size>& passes, const Pairs<T>& pairs,
                               const std::invocable<Index> auto& sy) {
    const auto count = static_cast<std::size_t>((std::min)(waited_, pairs.count));
    std::array<Term, longest_interval> terms{};
    for (std::size_t k = 0; k < count; ++k) {
      const Index j = pairs.count - 1 - static_cast<Index>(k);
      terms[k] = {pairs.s(j), pairs.y(j), 1 / sy(j)};
    }
    const bool has_estimate = a_total_ > 0;
    const Sums latest = pass(passes, terms.data(), count);
    a_total_ += latest.a;
    b_total_ += latest.b;
    const T gain = (latest.a / latest.a_to_estimate) * (latest.b / latest.b_to_estimate);
    const bool is_better = is_finite(gain) && gain > (std::max)(least_gain, gain_to_exceed_);
    if (is_better) {
      const Sums all = pass(passes, terms.data(), 0);
      a_total_ = all.a_to_estimate / scale_;
      b_total_ = all.b_to_estimate * scale_;
      scale_ = all.b / all.b_to_estimate;
      ++version_;
    }
    if (has_estimate && gain_to_exceed_ > 0) {
      gain_to_exceed_ = is_better ? 0 : (std::max)(gain, least_first_gain);
    }
    interval_ = std::clamp(is_better ? interval_ / 2 : 2 * interval_, caution_.shortest_interval,
                           longest_interval);
    waited_ = 0;
  }

 private:
  static constexpr T least_entry = smallest_normal<T>;
  /// By this factor the estimate must lower the misfit. Below it, most gains are chance.
  static constexpr T least_gain = static_cast<T>(1.3);
  /// A review costs about half an iteration. It comes sooner after it has changed D, else later.
  static constexpr Index longest_interval = 10;

  /// Where a change of D is costly, it needs more evidence.
  struct Caution {
    Index shortest_interval;
    T prior;  ///< this share of their means is added to A and B, so idle entries stay as they are
    T kept;   ///< the share of A and B that outlives a change; with all of it, D settles
  };
  static constexpr Caution eager{1, static_cast<T>(0.001), static_cast<T>(0.5)};
  static constexpr Caution cautious{2, static_cast<T>(0.3), 1};
  /// The first such change also needs a larger gain, and one that is rising: a wave that crosses a
  /// mesh shows a gain that falls.
  static constexpr T least_first_gain = static_cast<T>(1.7);

  struct Term {
    const T* s;
    const T* y;
    T weight;  // 1 / s'y
  };

  /// The two factors of a misfit, to the entries and to their estimate.
  struct Sums {
    T a;
    T b;
    T a_to_estimate;
    T b_to_estimate;
  };

  /// Adds the terms to A and B, and returns their sums. Without terms it takes the estimate
  /// instead, and returns the sums of what is kept of A and B.
  DESCENT_NOINLINE Sums pass(const Passes<T, Size>& passes, const Term* terms, std::size_t count) {
    const bool is_known = is_finite(a_total_ + b_total_) && (std::min)(a_total_, b_total_) > 0;
    const T per_a_mean = is_known ? static_cast<T>(passes.size()) / a_total_ : 0;
    const T per_b_mean = is_known ? static_cast<T>(passes.size()) / b_total_ : 0;
    const T prior = caution_.prior;
    const T share = count == 0 ? caution_.kept : 0;
    const auto sums =
        passes.template reduce<4>([&]<class P>(const At<P>& at) DESCENT_INLINE_LAMBDA {
          const P d = at(entries());
          const P per_d = quotient<P>(1, d);
          const P old_a = at(a_sums());
          const P old_b = at(b_sums());
          // The estimate goes halfway to sqrt(A / B), on a log scale. All the way overshoots.
          const P ratio = sqrt(
              sqrt(((old_a * per_d * per_a_mean) + prior) / ((old_b * d * per_b_mean) + prior)));
          P a = old_a * share;
          P b = old_b * share;
          for (std::size_t k = 0; k < count; ++k) {
            a += at(terms[k].s) * terms[k].weight * at(terms[k].s);
            b += at(terms[k].y) * terms[k].weight * at(terms[k].y);
          }
          if (count == 0)
            at.set(entries(), clamp(d * scale_ * ratio, least_entry, 1 / least_entry));
          at.set(a_sums(), count == 0 ? a : old_a + a);
          at.set(b_sums(), count == 0 ? b : old_b + b);
          return std::array{a * per_d, b * d, a * per_d / ratio, b * d * ratio};
        });
    return {sums[0], sums[1], sums[2], sums[3]};
  }

  [[nodiscard]] DESCENT_INLINE T* a_sums() const { return cells_[1]; }
  [[nodiscard]] DESCENT_INLINE T* b_sums() const { return cells_[2]; }

  ColumnView<T> cells_;
  Caution caution_ = eager;
  T scale_ = 1;
  T a_total_ = 0;  // the sum of A over the entries
  T b_total_ = 0;  // the sum of B times the entries
  T gain_to_exceed_ = 0;
  Index waited_ = 0;  // pairs since the last review
  Index interval_ = 0;
  Index version_ = 0;
};

}  // namespace descent::detail
