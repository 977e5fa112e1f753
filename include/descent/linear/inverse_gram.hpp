#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "descent/linear/vectors.hpp"

namespace descent::detail {

/// Whether a singular value below `tolerance` stands apart from the others, which leave a part of
/// its vector this variance. After a singular value s, a steady fall would reach no lower than s².
template <Real T>
bool shows_gap(T tolerance, T variance) {
  constexpr T margin = 16;
  return margin * tolerance * variance < 1;
}

/// (A'A)⁻¹ for an upper triangle A whose columns have norm 1 or 0. Where A is singular, a variable
/// that is part of a null vector gets an infinite variance, and the others keep theirs.
template <Real T>
class InverseGram {
  using W = Wide<T>;

 public:
  /// `a[i]` is row i, with zeros before the diagonal. It is overwritten with the inverse. Its
  /// distance from a singular matrix must exceed `tolerance`.
  InverseGram(Workspace& workspace, ColumnView<T> a, Index size, T tolerance)
      : a_(a), size_(size), rank_(size), root_(workspace, size, size + 1) {
    for (Index j = 0; j < size; ++j) order()[j] = static_cast<T>(j);
    invert_triangle();
    W squares = 0;
    for (Index i = 0; i < size; ++i) squares += row_product(i, i);
    if (!is_finite(squares) || squares * tolerance * tolerance >= 1) {
      factor_with_pivoting(tolerance);
      invert_triangle();
    }
    multiply(tolerance);
  }

  [[nodiscard]] Index rank() const { return rank_; }
  [[nodiscard]] bool is_determined(Index j) const { return is_finite(a_[j][j]); }
  /// Whether a gap shows that the null vectors are exact. If singular values fall steadily, as for
  /// the powers of a date, the lost ones may only be small, and then they add to every variance.
  [[nodiscard]] bool has_clear_rank() const { return has_clear_rank_; }
  [[nodiscard]] T operator()(Index i, Index j) const { return a_[i][j]; }

 private:
  /// The variable of each column. A matrix that fits in memory has few enough to count in floats.
  T* order() { return root_[size_]; }

  /// With A = [R S; 0 0], the rows of the root become those of [R⁻¹ R⁻¹S].
  void invert_triangle() {
    for (Index i = rank_ - 1; i >= 0; --i) {
      T* const row = root_[i];
      std::fill_n(row, rank_, T{0});
      std::copy(a_[i] + rank_, a_[i] + size_, row + rank_);
      row[i] = 1;
      for (Index k = i + 1; k < rank_; ++k)
        add_multiple(row + k, -a_[i][k], root_[k] + k, size_ - k);
      for (Index j = i; j < size_; ++j) row[j] /= a_[i][i];
    }
  }

  /// Of rows i and j of R⁻¹, where i is at most j.
  [[nodiscard]] W row_product(Index i, Index j) const {
    return dot(root_[i] + j, root_[j] + j, rank_ - j);
  }

  /// A P = Q [R S; 0 0], by modified Gram-Schmidt with the longest column first (Golub and Van
  /// Loan, "Matrix Computations", sections 5.2 and 5.4). The root holds the columns meanwhile.
  DESCENT_COLD void factor_with_pivoting(T tolerance) {
    for (Index j = 0; j < size_; ++j) {
      for (Index i = 0; i < size_; ++i) root_[j][i] = a_[i][j];
    }
    for (rank_ = 0; rank_ < size_; ++rank_) {
      Index pivot = rank_;
      W largest = 0;
      for (Index j = rank_; j < size_; ++j) {
        if (const W square = dot(root_[j], root_[j], size_); square > largest)
          largest = square, pivot = j;
      }
      const W norm = std::sqrt(largest);
      if (norm <= tolerance) return;
      std::swap_ranges(root_[pivot], root_[pivot] + size_, root_[rank_]);
      std::swap(order()[pivot], order()[rank_]);
      for (Index i = 0; i < rank_; ++i) std::swap(a_[i][pivot], a_[i][rank_]);
      a_[rank_][rank_] = static_cast<T>(norm);
      for (Index j = rank_ + 1; j < size_; ++j) {
        const W projection = dot(root_[rank_], root_[j], size_) / norm;
        a_[rank_][j] = static_cast<T>(projection);
        add_multiple(root_[j], -projection / norm, root_[rank_], size_);
      }
    }
  }

  /// The null vectors are the columns of P [-R⁻¹S; I].
  void multiply(T tolerance) {
    for (Index i = 0; i < size_; ++i) std::fill_n(a_[i], size_, hidden_infinity<T>());
    for (Index j = 0; j < rank_; ++j) {
      const auto column = static_cast<Index>(order()[j]);
      for (Index i = 0; i <= j; ++i) {
        const auto row = static_cast<Index>(order()[i]);
        a_[row][column] = a_[column][row] = static_cast<T>(row_product(i, j));
      }
      T& variance = a_[column][column];
      const T error = tolerance * std::sqrt(variance);
      const auto is_large = [&](T entry) { return std::abs(entry) > error; };
      if (std::none_of(root_[j] + rank_, root_[j] + size_, is_large)) continue;
      has_clear_rank_ = has_clear_rank_ && shows_gap(tolerance, variance);
      variance = hidden_infinity<T>();
    }
  }

  ColumnView<T> a_;
  Index size_;
  Index rank_;
  bool has_clear_rank_ = true;
  Table<T> root_;
};

}  // namespace descent::detail
