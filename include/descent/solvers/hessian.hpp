#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "descent/linear/inverse_gram.hpp"
#include "descent/support/compiled.hpp"
#include "descent/termination/probes.hpp"

// The whole Hessian at the iterate, from the stopping test's differences, and its inverse. The test
// needs one digit of each curvature, and this needs all that the gradient can give.

namespace descent::detail {

template <Real T>
class MeasuredHessian {
  using W = Wide<T>;

 public:
  /// Its vectors, the root of the matrix, and the inverse of that.
  static constexpr std::size_t workspace_bytes(Index size) {
    return workspace_for<T>(size, vector_count + (2 * size) + 1, 3);
  }

  /// Writes the symmetric `matrix`. An entry that cannot be measured is NaN.
  MeasuredHessian(Evaluator<T>& f, ColumnView<T> matrix);

  /// Replaces the matrix by its inverse in the variables that are off their bounds.
  void invert();

 private:
  static constexpr Index vector_count = 5;

  /// Of one entry of the diagonal.
  struct Estimate {
    W value;
    W error;
    T step;
    bool finite;
    bool changes_value;  ///< the curvature shows in f, beyond any cancellation

    [[nodiscard]] W relative_error() const {
      return error < std::abs(value) ? error / std::abs(value) : 1;
    }
    [[nodiscard]] bool is_resolved() const {
      return std::abs(value) > Curvature<T>::margin * error;
    }
  };

  /// Leaves H e_i times the step in `column`.
  Estimate measure(Index i, T scale, T* column) {
    const T step = axis_[i] = Probes<T>::step_for(f_.iterate.x[i], scale);
    const Curvature<T> c = probes_.multiply(axis_, column, scratch_);
    axis_[i] = 0;
    return {c.value / step / step, c.error / step / step, step, c.finite(),
            std::abs(c.longer.rise - c.longer.slope) > cancellation_error<T>(f_.iterate.value)};
  }

  /// Rounded differences may agree by chance, so each step is judged by a longer one too.
  void measure_column(Index i) {
    using Fit = typename StepTrial<W>::Fit;
    constexpr W factor = 16;
    constexpr W range = power_of_two<W>(64);  // from the guess to any unit
    constexpr W exact = 2 * Probes<T>::relative_step;
    Estimate at{};
    W latest = 0;
    const auto try_scale = [&](W scale) -> StepTrial<W> {
      at = measure(i, static_cast<T>(latest = scale), h_[i]);
      if (!at.finite) return {Fit::too_long, largest_finite<W>};
      if (!at.is_resolved()) return {at.changes_value ? Fit::too_long : Fit::too_short, 1};
      const Estimate longer =
          measure(i, static_cast<T>(factor * at.step / Probes<T>::relative_step), longer_column_);
      const bool is_truncated = !longer.finite || longer.relative_error() > 2 * at.relative_error();
      if (longer.finite && longer.is_resolved()) {
        at.error = (std::max)(at.error, std::abs(longer.value - at.value) - longer.error);
      }
      const W error = at.relative_error();
      return {error <= exact ? Fit::good : is_truncated ? Fit::too_long : Fit::too_short, error};
    };
    const T* const x = f_.iterate.x;
    // Shorter scales than this all give the step that the spacing of x allows.
    const W shortest = Probes<T>::step_for(x[i], 0) / Probes<T>::relative_step;
    const W guess =
        (std::max<W>)(variable_scale(x[i], x[i], fallback_scale(x, x, size_)), shortest);
    const W longest = (std::min<W>)(guess * range, largest_finite<T> * Probes<T>::relative_step);
    const W scale = choose_step<W>(
        guess, {1 / factor, (std::max)(guess / range, shortest), factor, longest}, try_scale);
    if (scale != latest) try_scale(scale);

    for (Index k = 0; k < size_; ++k) {
      h_[i][k] = at.finite ? h_[i][k] / at.step : static_cast<T>(not_a_number());
    }
    errors_[i] = static_cast<T>(at.error);
    signals_[i] = at.is_resolved() ? static_cast<T>(std::sqrt(std::abs(at.value)) * at.step) : 0;
  }

  [[nodiscard]] bool is_inside(Index i) const { return !f_.bounds.touches(i, f_.iterate.x[i]); }

  /// Whether the variables that are off their bounds show that x is no minimum: one has a negative
  /// curvature, or two are coupled by more than their curvatures allow.
  [[nodiscard]] bool is_plainly_indefinite() const {
    constexpr W margin = Curvature<T>::margin;
    const auto most = [&](Index k) { return h_[k][k] + product<W>(margin, errors_[k]); };
    for (Index j = 0; j < size_; ++j) {
      if (!is_inside(j)) continue;
      if (is_nan(h_[j][j]) || most(j) < 0) return true;
      for (Index i = 0; i < j; ++i) {
        if (is_inside(i) &&
            !(std::abs(h_[j][i]) <= margin * std::sqrt(most(i)) * std::sqrt(most(j)))) {
          return true;
        }
      }
    }
    return false;
  }

  /// Cholesky's U with U'U = S H S + shift I, where S is the diagonal of `unit`. Returns false if
  /// that is indefinite.
  bool factor(const Table<T>& root, const T* unit, T shift) const {
    for (Index i = 0; i < size_; ++i) {
      T* const row = root[i];
      std::fill_n(row, size_, T{0});
      if (unit[i] == 0) continue;
      row[i] = 1 + shift;
      for (Index j = i + 1; j < size_; ++j)
        row[j] = unit[j] == 0 ? 0 : h_[i][j] * unit[i] * unit[j];
      for (Index k = 0; k < i; ++k) add_multiple(row + i, -root[k][i], root[k] + i, size_ - i);
      if (is_nan(row[i]) || row[i] <= 0) return false;
      const T diagonal = std::sqrt(row[i]);
      for (Index j = i; j < size_; ++j) row[j] /= diagonal;
    }
    return true;
  }

  Evaluator<T>& f_;
  Index size_;
  ColumnView<T> h_;
  Probes<T> probes_;
  Table<T> vectors_;
  T* axis_ = vectors_[0];
  T* scratch_ = vectors_[1];
  T* longer_column_ = vectors_[2];
  T* errors_ = vectors_[3];   // of the diagonal
  T* signals_ = vectors_[4];  // the root of what each variable's step does to f; 0 if unresolved
};

template <Real T>
MeasuredHessian<T>::MeasuredHessian(Evaluator<T>& f, ColumnView<T> matrix)
    : f_(f), size_(f.size), h_(matrix), probes_(f), vectors_(f.workspace, f.size, vector_count) {
  std::fill_n(axis_, size_, T{0});
  for (Index j = 0; j < size_; ++j) {
    measure_column(j);
    // Entry (i, j) is in two columns. The one whose step changes f more has less noise.
    for (Index i = 0; i < j; ++i) {
      T& in_j = h_[j][i];
      T& in_i = h_[i][j];
      if (is_nan(in_i) || is_nan(in_j)) {
        in_i = is_nan(in_i) ? in_j : in_i;
      } else if (signals_[i] == 0 || signals_[j] == 0) {
        in_i = (in_i + in_j) / 2;
      } else if (signals_[j] > signals_[i]) {
        in_i = in_j;
      }
      in_j = in_i;
    }
  }
}

template <Real T>
void MeasuredHessian<T>::invert() {
  // Scaled to a diagonal of ones. A variable without measurable curvature is left out.
  T* const unit = scratch_;
  T error = epsilon_of<T>;
  for (Index i = 0; i < size_; ++i) {
    const bool counts = is_inside(i) && h_[i][i] > Curvature<T>::margin * errors_[i];
    unit[i] = counts ? 1 / std::sqrt(h_[i][i]) : 0;
    if (counts) error = (std::max)(error, errors_[i] * unit[i] * unit[i]);
  }
  const Table<T> root(f_.workspace, size_, size_);
  // A singular Hessian may come out with eigenvalues as low as minus its error.
  const bool is_minimum =
      !is_plainly_indefinite() && (factor(root, unit, 0) || factor(root, unit, error));
  for (Index i = 0; i < size_; ++i) std::fill_n(h_[i], size_, static_cast<T>(not_a_number()));
  if (!is_minimum) return;

  constexpr T least_eigenvalue = 8;  // in errors: a shifted zero comes out as up to two
  const InverseGram<T> inverse(f_.workspace, root, size_, std::sqrt(least_eigenvalue * error));
  for (Index j = 0; j < size_; ++j) {
    if (is_inside(j) && !inverse.is_determined(j)) h_[j][j] = hidden_infinity<T>();
    for (Index i = 0; i <= j && inverse.is_determined(j); ++i) {
      if (inverse.is_determined(i)) h_[i][j] = h_[j][i] = inverse(i, j) * unit[i] * unit[j];
    }
  }
}

DESCENT_COMPILED_CLASS(MeasuredHessian);

}  // namespace descent::detail
