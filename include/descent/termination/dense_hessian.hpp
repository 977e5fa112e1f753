#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "descent/termination/local_model.hpp"

// The second-order conditions for a few variables. The Hessian Z'HZ in a basis Z is factored by
// Cholesky's method with diagonal pivoting, applied to Z, which makes the basis conjugate. Z starts
// as the free axes. Where a pivot is lost in the error of the differences, the remaining directions
// are measured again, directly and with other steps. That resolves condition numbers near
// 1 / epsilon, where one Hessian stops at its square root.

namespace descent::detail {

template <Real T>
class DenseHessian {
  using W = Wide<T>;

 public:
  explicit DenseHessian(LocalModel<T>& model)
      : model_(model),
        size_(model.f.size),
        basis_(model.f.workspace, size_, size_ + 3),
        matrix_(model.f.workspace, size_, size_ + 1) {}

  /// Measures the Hessian in the free variables, and corrects their scales.
  void measure_axes() {
    for (Index i = 0; i < size_ && !model_.is_decided(); ++i) {
      if (!model_.axes.is_free(i)) continue;
      T* axis = basis_[count_];
      std::fill_n(axis, size_, T{0});
      const auto measure = [&](T scale) {
        model_.axes.set_scale(i, scale);
        axis[i] = model_.axes.step(i);
        return model_.probes.multiply(axis, change_, scratch_);
      };
      const Curvature<T> c =
          resolve_curvature<T>(model_.axes.scale(i), model_.values.negligible(), measure);
      model_.values.record(model_.probes, axis, c);
      if (c.is_resolved()) model_.axes.record_response(i, change_[i], axis[i]);
      std::copy_n(change_, size_, matrix_[count_]);
      error(count_++) = c.error;
    }
    if (model_.is_decided()) return;
    for (Index i = 0, row = 0; i < size_; ++i) {
      if (!model_.axes.is_free(i)) continue;
      for (Index j = 0; j < count_; ++j) matrix_[j][row] = matrix_[j][i] * basis_[row][i];
      ++row;
    }
  }

  /// Finds the Newton step, or a lower point.
  void solve() {
    // The last round's steps are a few percent of the scale.
    constexpr T growth = 1 / root_of_epsilon<T>(6);
    factor();
    bool too_long = false;
    for (const T length : {T{1}, 1 / growth, 1 / (growth * growth), growth, growth * growth}) {
      if (first_ == count_ || model_.is_decided()) return;
      if (length < 1 && !too_long) continue;
      too_long = measure_rest(length) > model_.values.negligible();
      factor();
    }
    if (first_ < count_) search_flat_directions();
  }

  /// The difference between its two probes says how far out a curvature holds. Where f does not
  /// rise clearly within that distance, as beside an inflection, values must bracket the minimum.
  /// Returns a direction in which f falls to a limit, or null.
  const T* bracket() {
    for (Index j = 0; j < first_ && !model_.is_decided(); ++j) {
      const W distance = diagonal(j) / error(j) / margin;
      if (diagonal(j) * distance * distance > margin * margin * model_.values.negligible())
        continue;
      if (model_.search_along(basis_[j], diagonal(j))) return basis_[j];
    }
    return nullptr;
  }

 private:
  static constexpr W margin = Curvature<T>::margin;

  W& error(Index j) { return matrix_[size_][j]; }
  W& diagonal(Index j) { return matrix_[j][j]; }
  bool is_resolved(Index j) { return diagonal(j) > margin * error(j); }

  /// Measures the directions that are left, with probes of `length` difference steps. Returns the
  /// largest error.
  W measure_rest(T length) {
    W largest = 0;
    for (Index j = first_; j < count_; ++j) {
      const T factor = (std::min)(length / model_.axes.length_in_steps(basis_[j]),
                                  1 / model_.axes.relative_length(basis_[j]));
      for (Index i = 0; i < size_; ++i) basis_[j][i] *= factor;
    }
    for (Index j = first_; j < count_; ++j) {
      const Curvature<T> c = model_.probes.multiply(basis_[j], change_, scratch_);
      error(j) = c.error;
      largest = (std::max)(largest, c.error);
      for (Index k = first_; k < count_; ++k) matrix_[j][k] = dot(basis_[k], change_, size_);
      remove_finished_directions(j);
      if (is_resolved(j)) confirm_curvature(j, c.step);
    }
    return largest;
  }

  /// Makes direction j conjugate to the finished ones again, since its share of them would pass for
  /// curvature. Each coupling has the error of its pivot. The correction reaches only the diagonal,
  /// so it counts as error while other directions are left.
  void remove_finished_directions(Index j) {
    for (Index k = 0; k < first_; ++k) {
      const W coupling = dot(basis_[k], change_, size_);
      add_multiple(basis_[j], -coupling / diagonal(k), basis_[k], size_);
      const W excess = product(coupling / diagonal(k), coupling);
      const W most = std::abs(coupling) + error(k);
      diagonal(j) -= excess;
      error(j) += product(most / diagonal(k), most) - (first_ + 1 == count_ ? excess : 0);
    }
  }

  /// Two probes of pure noise agree about once in 20 times, so a weak curvature must hold over two
  /// longer ones as well. These start from the end of the Newton step so far: beside the floor of a
  /// valley that bends, f has a curvature along it that the floor does not have.
  void confirm_curvature(Index j, T step) {
    const auto slope_at = [&](T length) {
      std::copy_n(model_.step(), size_, direction_);
      add_multiple(direction_, length, basis_[j], size_);
      const bool finite = model_.probes.probe(direction_, 1, scratch_).finite;
      return finite ? dot(basis_[j], scratch_, size_) : W{not_a_number()};
    };
    const W origin = slope_at(0);
    for (const T length : {3 * step, -7 * step}) {
      if (!is_resolved(j)) return;
      const W value = (slope_at(length) - origin) / length;
      if (is_finite(value)) error(j) = (std::max)(error(j), std::abs(value - diagonal(j)));
    }
  }

  void factor() {
    symmetrize();
    for (; first_ < count_; ++first_) {
      Index best = -1;
      for (Index j = first_; j < count_; ++j) {
        if (!is_resolved(j)) continue;
        if (best < 0 || error(j) / diagonal(j) < error(best) / diagonal(best)) best = j;
      }
      if (best < 0) return search_negative_curvature();
      move_to_front(best);
      eliminate();
    }
  }

  /// The asymmetry is a second measure of the error.
  void symmetrize() {
    for (Index j = first_; j < count_; ++j) {
      for (Index k = first_; k < j; ++k) {
        const W asymmetry = std::abs(matrix_[j][k] - matrix_[k][j]) / 2;
        const W mean = (matrix_[j][k] + matrix_[k][j]) / 2;
        matrix_[j][k] = matrix_[k][j] = is_finite(mean) ? mean : 0;
        if (diagonal(j) <= margin * error(j) || diagonal(k) <= margin * error(k)) continue;
        const W ratio = std::sqrt(diagonal(j) / diagonal(k));
        error(j) = (std::max)(error(j), asymmetry * ratio);
        error(k) = (std::max)(error(k), asymmetry / ratio);
      }
    }
  }

  void move_to_front(Index j) {
    if (j == first_) return;
    std::swap_ranges(basis_[j], basis_[j] + size_, basis_[first_]);
    std::swap_ranges(matrix_[j], matrix_[j] + count_, matrix_[first_]);
    for (Index k = first_; k < count_; ++k) std::swap(matrix_[k][j], matrix_[k][first_]);
    std::swap(error(j), error(first_));
  }

  /// Takes the Newton step along the first direction, and makes the others conjugate to it.
  void eliminate() {
    const T* pivot = basis_[first_];
    model_.add_newton_term(pivot, dot(pivot, model_.point.g, size_), diagonal(first_));
    for (Index j = first_ + 1; j < count_; ++j) {
      const W multiplier = matrix_[first_][j] / diagonal(first_);
      if (multiplier == 0) continue;
      add_multiple(basis_[j], -multiplier, pivot, size_);
      add_multiple(matrix_[j] + first_, -multiplier, matrix_[first_] + first_, count_ - first_);
      // The error of one pivot is a single sample, so what cancels against it gets a second margin.
      error(j) += product(margin * multiplier * multiplier, error(first_));
    }
  }

  /// Searches along the most negative curvature of one direction, or of the sum or difference of
  /// two, which finds the saddle of x y.
  void search_negative_curvature() {
    W least = 0;
    T* d = direction_;
    for (Index j = first_; j < count_; ++j) {
      for (Index k = first_; k <= j; ++k) {
        const W coupling = j == k ? 0 : matrix_[j][k];
        const W bound =
            diagonal(j) + diagonal(k) - (2 * std::abs(coupling)) + (margin * (error(j) + error(k)));
        if (!(bound < least)) continue;
        least = bound;
        std::copy_n(basis_[j], size_, d);
        add_multiple(d, coupling > 0 ? -1 : 1, basis_[k], size_);
      }
    }
    if (least < 0) model_.search_along(d, least);
  }

  /// Searches along each, and along two sums of all, which find the saddle of x y z.
  void search_flat_directions() {
    T* sum = direction_;
    std::fill_n(sum, size_, T{0});
    for (Index j = first_; j < count_ && !model_.is_decided(); ++j) {
      model_.add_flat_direction(basis_[j], model_.point.g);
      model_.search_along(basis_[j]);
      add_multiple(sum, 1, basis_[j], size_);
    }
    for (int k = 0; k < 2 && first_ + 1 < count_ && !model_.is_decided(); ++k) {
      model_.search_along(sum);
      add_multiple(sum, -2, basis_[first_], size_);
    }
  }

  LocalModel<T>& model_;
  Index size_;
  Table<T> basis_;   // Z, then three vectors of scratch
  Table<W> matrix_;  // Z'HZ, then the error of its diagonal
  T* direction_ = basis_[size_];
  T* change_ = basis_[size_ + 1];
  T* scratch_ = basis_[size_ + 2];
  Index first_ = 0;  // the directions before it are finished
  Index count_ = 0;
};

}  // namespace descent::detail
