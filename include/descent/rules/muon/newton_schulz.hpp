#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>
#include <vector>

#include "descent/linear/product.hpp"

namespace descent::detail {

/// Moves the singular values of a matrix towards 1 by X ← Q X, where Q = a I + b A + c A² and
/// A = X Xᵀ (Jordan et al., 2024).
///
/// X is laid with its shorter side as the rows, so A is small. The next A is Q A Q, and several Qs
/// are multiplied together before they meet X. All of those are polynomials in A, so they commute,
/// and their products are symmetric and cost half.
template <Real T>
class NewtonSchulz {
 public:
  /// Room for a column-major matrix, which the caller fills.
  T* input(Index rows, Index cols) {
    short_side_ = (std::min)(rows, cols);
    long_side_ = (std::max)(rows, cols);
    is_tall_ = rows > cols;
    // An odd number of cache lines, so that the columns of a panel fall into different cache sets.
    const Index lines = ((short_side_ + line_size<T> - 1) / line_size<T>) | 1;
    stride_ = short_side_ == 1 ? 1 : lines * line_size<T>;
    const auto size = static_cast<std::size_t>(stride_ * 2 * (long_side_ + (2 * short_side_)));
    if (memory_.size() < size) memory_.resize(size);
    return memory_.data();
  }

  /// Divides the input by its Frobenius norm, or by `epsilon` if that is larger, and iterates. The
  /// result takes the place of the input.
  void run(int iterations, double epsilon, int threads) {
    T* const entries = memory_.data();
    const Wide<T> norm = normalize(entries, epsilon);
    if (short_side_ == 1) return iterate_on_vector(norm, iterations);

    threads_ = threads;
    T* x = entries + (stride_ * long_side_);
    T* other = entries;
    const MatrixView<T> tall{entries, long_side_, short_side_};
    if (is_tall_) copy_by_squares(tall.transpose(), view(x, long_side_));
    for (Index j = 0; j < long_side_ && !is_tall_; ++j) {
      std::copy_n(entries + (j * short_side_), short_side_, x + (j * stride_));
    }
    for (; iterations > 0; iterations -= longest_round) {
      T* const q = product_of_factors(x, (std::min)(iterations, longest_round));
      for_each_panel([&](Index first, Index count) {
        multiply(view(q, short_side_).below(first).top(count), view(x, long_side_),
                 view(other, long_side_).below(first).top(count), ProductUpdate::assign);
      });
      std::swap(x, other);
    }
    if (x == entries) std::copy_n(std::exchange(x, other), stride_ * long_side_, other);
    if (is_tall_) return copy_by_squares(view(x, long_side_).transpose(), tall);
    for (Index j = 0; j < long_side_; ++j) {
      std::copy_n(x + (j * stride_), short_side_, entries + (j * short_side_));
    }
  }

 private:
  static constexpr double a = 3.4445;
  static constexpr double b = -4.775;
  static constexpr double c = 2.0315;

  /// Each iteration multiplies the rounding errors of A by a², so A is computed afresh from X after
  /// this many. Their error, a⁴ epsilon, is then below the a⁵ epsilon that five iterations make of
  /// the rounding of X.
  static constexpr int longest_round = 3;

  /// Returns the norm afterwards.
  Wide<T> normalize(T* x, double epsilon) const {
    const Passes<T, -1> passes(short_side_ * long_side_);
    const T largest = passes.template reduce<1, 1>(
        [&](const auto& at) DESCENT_INLINE_LAMBDA { return std::array{abs(at(x))}; })[0];
    // In units of the largest entry, squares neither overflow nor underflow.
    const T unit = (std::max)(largest, smallest_normal<T>);
    const T squares = passes.template reduce<1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto scaled = at(x) / unit;
      // The products of smaller entries would be subnormal, which is slow.
      constexpr T least = power_of_two<T>(std::numeric_limits<T>::min_exponent / 2);
      const auto kept = select(abs(scaled) < least, 0, scaled);
      at.set(x, kept);
      return std::array{kept * kept};
    })[0];
    const Wide<T> norm = std::sqrt(Wide<T>{squares});
    const Wide<T> divisor = (std::max<Wide<T>>)({norm, epsilon / Wide<T>{unit}, 1});
    scale(x, 1 / divisor);
    return norm / divisor;
  }

  void scale(T* x, Wide<T> by) const {
    const auto factor = static_cast<T>(by);
    Passes<T, -1>(short_side_ * long_side_).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      at.set(x, factor * at(x));
    });
  }

  /// A is the square of the norm.
  void iterate_on_vector(Wide<T> norm, int iterations) {
    Wide<T> factor = 1;
    for (; iterations > 0; --iterations) {
      const Wide<T> square = (factor * norm) * (factor * norm);
      factor *= a + product(square, b + product<Wide<T>>(c, square));
    }
    scale(memory_.data(), factor);
  }

  /// The Qs of the next iterations from x, multiplied together.
  T* product_of_factors(T* x, int iterations) {
    const Index size = stride_ * short_side_;
    T* gram = memory_.data() + (2 * stride_ * long_side_);
    T* q = gram + size;
    T* total = q + size;
    T* spare = total + size;
    multiply_symmetric(x, x, gram, long_side_);
    for (int k = 0; k < iterations; ++k) {
      multiply_symmetric(gram, gram, q, short_side_);
      for (Index j = 0; j < short_side_; ++j) {
        T* const column = q + (j * stride_);
        Passes<T, -1>(short_side_).map([&](const auto& at) DESCENT_INLINE_LAMBDA {
          at.set(column, (b * at(gram + (j * stride_))) + (c * at(column)));
        });
        column[j] += static_cast<T>(a);
      }
      if (k + 1 < iterations) {
        multiply_symmetric(q, gram, spare, short_side_);
        multiply_symmetric(spare, q, gram, short_side_);
      }
      if (k > 0) multiply_symmetric(q, total, spare, short_side_);
      std::swap(total, k > 0 ? spare : q);
    }
    return total;
  }

  /// result = left rightᵀ. Its panels are computed only up to the diagonal, and mirrored.
  void multiply_symmetric(T* left, T* right, T* result, Index depth) const {
    const MatrixView<T> square = view(result, short_side_);
    for_each_panel([&](Index first, Index count) {
      const MatrixView<T> panel = square.block(first, 0, count, first + count);
      multiply(view(left, depth).below(first).top(count),
               view(right, depth).top(panel.cols).transpose(), panel, ProductUpdate::assign);
      copy_by_squares(panel.left(first).transpose(), square.right_of(first));
    });
  }

  /// Calls `work(first, count)` for ranges of rows, on the threads.
  template <class Work>
  void for_each_panel(const Work& work) const {
    const Index panels = (short_side_ + panel_rows<T> - 1) / panel_rows<T>;
    const auto run_panel = [&](Index k) {
      work(k * panel_rows<T>, (std::min)(panel_rows<T>, short_side_ - (k * panel_rows<T>)));
    };
#ifdef _OPENMP
    if (threads_ > 1 && panels > 1) {
#pragma omp parallel for schedule(dynamic) num_threads(threads_)
      for (Index k = 0; k < panels; ++k) run_panel(panels - 1 - k);
      return;
    }
#endif
    for (Index k = 0; k < panels; ++k) run_panel(k);
  }

  [[nodiscard]] MatrixView<T> view(T* entries, Index cols) const {
    return {entries, short_side_, cols, 1, stride_};
  }

  std::vector<T, StateAllocator<T>> memory_;  // two matrices like X, then four like A
  Index short_side_ = 0;
  Index long_side_ = 0;
  Index stride_ = 0;
  bool is_tall_ = false;
  int threads_ = 1;
};

}  // namespace descent::detail
