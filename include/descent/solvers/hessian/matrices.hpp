#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "descent/solvers/hessian/products.hpp"
#include "descent/support/compiled.hpp"
#include "descent/termination/conjugate_basis.hpp"

// The Hessian at the iterate, and its inverse. That comes from directions S with S'HS = I, as SS'.
// Each is measured along itself, so a weak one has no error from the strong ones, and the condition
// number does not matter.

namespace descent::detail {

template <Real T>
class MeasuredHessian {
  using W = Wide<T>;

 public:
  static constexpr std::size_t workspace_bytes(Index size) {
    constexpr Index tables = 6;
    return workspace_for<T>(size, HessianProducts<T>::columns + vector_count + (2 * size) + 1,
                            tables);
  }

  MeasuredHessian(Evaluator<T>& f, ColumnView<T> matrix)
      : f_(f),
        size_(f.size),
        matrix_(matrix),
        products_(f),
        vectors_(f.workspace, size_, vector_count) {}

  /// An entry that cannot be measured is NaN.
  void write_hessian();
  /// In the variables that are off their bounds.
  void write_inverse();

 private:
  static constexpr Index vector_count = 8;
  /// A curvature counts if it is this many times its error.
  static constexpr W margin = 4;
  /// Of a variance. A standard error has half of that.
  static constexpr W most_error = 1.0 / 128;

  /// Of a direction that others are made conjugate to.
  static constexpr W most_pivot_error = 1.0 / 32;

  /// d'Hd that gives a standard error of 16 times the size of x, or of 1.
  static constexpr W least_curvature = 1.0 / 256;

  /// Of a curvature. One that is too inexact to use is `unknown`, unless it is shown to be `zero`.
  enum class Sign : std::uint8_t { positive, negative, zero, unknown };

  [[nodiscard]] bool is_inside(Index i) const { return !f_.bounds.touches(i, f_.iterate.x[i]); }

  void point_along_axis(Index i) {
    std::fill_n(d_, size_, T{0});
    d_[i] = products_.axes().scale(i);
  }

  /// Makes s and y conjugate to the basis, and d equal to s. Returns what that takes from s'y.
  W correct(const ConjugateBasis<T>& basis) {
    const W excess = basis.reduce(y_, s_);
    const T length = products_.axes().length_in_scales(s_);
    for (Index i = 0; i < size_ && length > 0; ++i) d_[i] = s_[i] / length;
    return excess;
  }

  /// Measures along d until it is conjugate to the basis, and adds it if it curves up.
  Sign measure(ConjugateBasis<T>& basis) {
    constexpr int most_rounds = 8;
    basis.conjugate(d_);
    W curvature = 0;
    W error = 1;
    W excess = largest_finite<W>;
    for (int round = 0; round < most_rounds; ++round) {
      const Curvature<T> c = products_.multiply(d_, s_, y_);
      if (!c.finite) return Sign::negative;
      const W before = std::exchange(excess, correct(basis) / c.length / c.length);
      curvature = dot(s_, y_, size_);
      const W share = curvature == 0 ? 1 : excess / std::abs(curvature) * c.length * c.length;
      error = (std::max)(c.error * (1 + share), std::sqrt(share));
      if (std::sqrt(share) <= (std::max)(c.error, W{relative_step<T>}) || margin * excess > before)
        break;
    }
    const W change = curvature == 0 ? 0 : curvature_change(basis, curvature);
    if (error > most_pivot_error || margin * std::abs(change) > std::abs(curvature)) {
      // Newton's step cancels the curvature of a level valley or of a tail.
      const bool is_lost =
          margin * error < 1 && 2 * std::abs(curvature + change) < std::abs(curvature);
      const W length = 1 / products_.axes().length_to_size(s_, 1);
      return is_lost || std::abs(curvature) <= least_curvature * length * length ? Sign::zero
                                                                                 : Sign::unknown;
    }
    if (curvature < 0) return Sign::negative;
    const T* const s = basis.s(basis.add(s_, y_, curvature));
    for (Index i = 0; i < size_; ++i) {
      // The errors of its own curvature, and of its couplings with the earlier directions.
      errors_[i] += static_cast<T>(
          product<W>(error * std::abs(s[i]), std::abs(s[i]) + (2 * std::sqrt(variances_[i]))));
      variances_[i] += product(s[i], s[i]);
    }
    return Sign::positive;
  }

  /// How much s'y changes over Newton's step. Beside the floor of a level valley that bends, and on
  /// the way to a minimum at infinity, that is all of it.
  W curvature_change(const ConjugateBasis<T>& basis, W curvature) {
    for (Index i = 0; i < size_; ++i)
      step_[i] = 0, gradient_[i] = is_inside(i) ? f_.iterate.g[i] : 0;
    basis.reduce(gradient_, step_);
    add_multiple(step_, -dot(s_, gradient_, size_) / curvature, s_, size_);
    return dot(step_, products_.bend(), size_);
  }

  /// The variables that move along d get `mark`, which is 1 if d has no curvature. The others keep
  /// their variance only if they stand still to this share of d, or else a curvature too weak to
  /// measure could add to it.
  void mark_undetermined(const ConjugateBasis<T>& basis, T* marks, T mark) {
    constexpr W least_share = 0x1p-24;
    T* const last = step_;
    T* const errors = gradient_;
    std::fill_n(errors, size_, T{0});
    for (const T share : {T{1}, T{0.75}, T{0.5}}) {
      std::copy_n(d_, size_, last);
      if (products_.multiply(d_, share * root_of_epsilon<T>(4), s_, y_).finite) correct(basis);
      for (Index i = 0; i < size_ && share < 1; ++i)
        errors[i] = (std::max)(errors[i], std::abs(d_[i] - last[i]));
    }
    W squares = 0;  // d'Hd if H had only its diagonal
    for (Index k = 0; k < basis.count(); ++k) {
      for (Index i = 0; i < size_; ++i)
        squares += product<W>(d_[i] * basis.y(k)[i], d_[i] * basis.y(k)[i]);
    }
    for (Index i = 0; i < size_; ++i) {
      if (std::abs(d_[i]) + errors[i] <= least_share * std::sqrt(squares * variances_[i])) continue;
      errors_[i] = largest_finite<T>;
      if (std::abs(d_[i]) > margin * margin * errors[i]) marks[i] += mark;
    }
  }

  /// Returns false if f curves down. `marks` becomes positive for the variables that f does not
  /// determine.
  bool find_basis(ConjugateBasis<T>& basis, T* marks) {
    // The matrix keeps the directions without curvature, which a later one may yet resolve.
    Index flats = 0;
    for (Index i = 0; i < size_; ++i) {
      if (!is_inside(i)) continue;
      point_along_axis(i);
      const Sign sign = measure(basis);
      if (sign == Sign::negative) return false;
      if (sign != Sign::positive) std::copy_n(d_, size_, matrix_[flats++]);
    }
    Index left = 0;
    for (Index k = 0; k < flats; ++k) {
      std::copy_n(matrix_[k], size_, d_);
      const Sign sign = measure(basis);
      if (sign == Sign::negative) return false;
      is_level_[left] = sign == Sign::zero ? 1 : 0;
      if (sign != Sign::positive) std::copy_n(d_, size_, matrix_[left++]);
    }
    for (Index k = 0; k < left; ++k) {
      std::copy_n(matrix_[k], size_, d_);
      mark_undetermined(basis, marks, is_level_[k]);
      if (k > 0) add_multiple(matrix_[0], 1, d_, size_);
    }
    // Their sum has a curvature only at a saddle, like that of x y.
    std::copy_n(matrix_[0], left > 1 ? size_ : 0, d_);
    return left <= 1 || measure(basis) >= Sign::zero;
  }

  Evaluator<T>& f_;
  Index size_;
  ColumnView<T> matrix_;
  HessianProducts<T> products_;
  Table<T> vectors_;
  T* d_ = vectors_[0];
  T* s_ = vectors_[1];
  T* y_ = vectors_[2];
  T* step_ = vectors_[3];
  T* gradient_ = vectors_[4];
  T* variances_ = vectors_[5];
  T* errors_ = vectors_[6];    // of the variances
  T* is_level_ = vectors_[7];  // for each direction that the matrix keeps
};

template <Real T>
void MeasuredHessian<T>::write_hessian() {
  T* const effects = errors_;  // what each variable's step does to f; 0 if that is not known
  for (Index j = 0; j < size_; ++j) {
    point_along_axis(j);
    const Curvature<T> c =
        products_.axes().is_free(j) ? products_.multiply(d_, s_, y_) : Curvature<T>{};
    for (Index i = 0; i < size_; ++i) {
      matrix_[j][i] =
          c.finite && products_.axes().is_free(i) ? y_[i] / s_[j] : static_cast<T>(not_a_number());
    }
    effects[j] = margin * c.error < 1 ? std::abs(s_[j] * y_[j]) : 0;
    // Entry (i, j) is in two columns. The one whose step changes f more has less noise.
    for (Index i = 0; i < j; ++i) {
      T& in_j = matrix_[j][i];
      T& in_i = matrix_[i][j];
      if (is_nan(in_i) || (!is_nan(in_j) && effects[j] > effects[i])) in_i = in_j;
      in_j = in_i;
    }
  }
}

template <Real T>
void MeasuredHessian<T>::write_inverse() {
  ConjugateBasis<T> basis(f_.workspace, size_, size_);
  const Table<T> undetermined(f_.workspace, size_);
  for (T* const zeros : {variances_, errors_, undetermined[0]}) std::fill_n(zeros, size_, T{0});
  const bool is_minimum = find_basis(basis, undetermined[0]);
  const auto is_known = [&](Index i) {
    return is_minimum && is_inside(i) && undetermined[0][i] == 0 &&
           errors_[i] < most_error * variances_[i];
  };
  for (Index j = 0; j < size_; ++j) {
    std::fill_n(matrix_[j], size_, T{0});
    for (Index k = 0; k < basis.count(); ++k)
      add_multiple(matrix_[j], basis.s(k)[j], basis.s(k), size_);
    for (Index i = 0; i < size_; ++i) {
      if (!is_known(i) || !is_known(j)) matrix_[j][i] = static_cast<T>(not_a_number());
    }
    if (is_minimum && undetermined[0][j] != 0) matrix_[j][j] = hidden_infinity<T>();
  }
}

DESCENT_COMPILED_CLASS(MeasuredHessian);

}  // namespace descent::detail
