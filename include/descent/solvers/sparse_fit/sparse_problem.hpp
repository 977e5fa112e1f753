#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <memory>
#include <type_traits>

#include "descent/linear/sparse/double_double.hpp"
#include "descent/linear/sparse/normal_equations.hpp"
#include "descent/linear/sparse/stretching.hpp"
#include "descent/solvers/least_squares/linear_model.hpp"
#include "descent/solvers/sparse_fit/sparse_residuals.hpp"

namespace descent::detail {

/// Normal equations in Wide<T>, or else in twice the precision of T. A float has that anyway.
template <Real T>
class EitherPrecision {
  using W = Wide<T>;
  using Extended = std::conditional_t<std::same_as<T, double>, DoubleDouble, W>;

 public:
  static constexpr bool can_extend = !std::same_as<Extended, W>;

  void start(const std::shared_ptr<const GramPattern>& pattern, bool is_extended) {
    *this = {};
    if (is_extended) {
      extended_ = std::make_unique<NormalEquations<W, Extended>>(pattern);
    } else {
      plain_ = std::make_unique<NormalEquations<W, W>>(pattern);
    }
  }

  explicit operator bool() const { return plain_ || extended_; }
  [[nodiscard]] bool is_extended() const { return extended_ != nullptr; }
  [[nodiscard]] W epsilon() const { return extended_ ? DoubleDouble::epsilon : epsilon_of<W>; }

  /// The result of `use(equations)`.
  template <class Use>
  auto operator()(const Use& use) const {
    return extended_ ? use(*extended_) : use(*plain_);
  }

 private:
  std::unique_ptr<NormalEquations<W, W>> plain_;
  std::unique_ptr<NormalEquations<W, Extended>> extended_;
};

/// The linear least-squares problem of a sparse Jacobian, as normal equations. Their matrix is A =
/// J U with the weights applied and the dense rows stretched, where the diagonal U keeps the
/// squares in range. The variables of the stretching follow the parameters.
template <Real T>
class SparseProblem {
  using W = Wide<T>;
  using At = SparseResiduals<T>;

 public:
  /// `pattern` is the latest of the run. It is replaced when a Jacobian has entries outside it.
  SparseProblem(std::shared_ptr<const GramPattern>& pattern, Index size)
      : latest_pattern_(pattern), size_(size), units_(size, 1), norms_(size) {}

  /// Returns whether all is finite.
  bool assemble(const At& at, W least_curvature, const Box<T>& box, const T* x) {
    loss_ = at.loss;
    entries_ = at.jacobian.starts[at.rows];
    least_curvature_ = least_curvature;
    stretching_.stretch(at.jacobian, at.r);
    units_.resize(static_cast<std::size_t>(size_));
    units_.resize(static_cast<std::size_t>(rows_of(at).columns), 1);
    std::replace(units_.begin(), units_.end(), W{0}, W{1});
    unused_.reset(size_);
    fill(at);
    if (!is_in_range() && choose_units(at, box, x)) fill(at);
    measure_columns(at);
    W sum = equations([](auto& e) { return e.squared_residuals(); });
    for (Index j = 0; j < size_; ++j) sum += norms_[j] + half_gradient(j);
    return is_finite(sum);
  }

  /// From now on, in twice the precision. `at` must be what was assembled last.
  void extend(const At& at) {
    is_extended_ = true;
    fill(at);
  }
  void take_precision(const SparseProblem& other) { is_extended_ = other.is_extended_; }

  /// Of the variables, with those of the stretching.
  [[nodiscard]] Index variables() const { return units_.count(); }
  /// Of the Jacobian.
  [[nodiscard]] int entries() const { return entries_; }
  [[nodiscard]] W unit(Index j) const { return units_[j]; }
  [[nodiscard]] const T* norms() const { return norms_.data(); }
  [[nodiscard]] W diagonal(Index j) const {
    return equations([j](auto& e) { return e.diagonal(j); });
  }
  [[nodiscard]] W half_gradient(Index j) const {
    return units_[j] == 0 ? 0 : equations([j](auto& e) { return e.b(j); }) / units_[j];
  }
  /// Whether no residual that has weight has an entry in the column.
  [[nodiscard]] bool is_unused(Index j) const { return unused_[j] != 0; }

  /// The error of the equations and of their factorization, relative to the diagonal.
  [[nodiscard]] W rounding() const {
    constexpr W least = 4;
    return equations.epsilon() *
           (std::max)(least, std::sqrt(static_cast<W>(pattern_->most_terms())));
  }

  /// Of the sum of squares, over a step in the parameters.
  W decrease(const T* step) {
    work_.reset(variables());
    if (stretching_) {
      std::copy_n(step, size_, work_.begin());
      stretching_.complete(work_.data(), [&](Index row) { return counts_[row] != 0; });
    }
    for (Index j = 0; j < variables(); ++j) {
      const W move = j < size_ ? step[j] : work_[j];
      work_[j] = move == 0 ? 0 : move / units_[j];
    }
    return equations([&](auto& e) { return e.decrease(work_.data()); });
  }

  /// Writes A'A v, and returns |A v|. Unlike the normal equations, this resolves singular values
  /// down to the rounding of J. `at` must be what was assembled last.
  W multiply(const At& at, const List<W>& v, List<W>& result) {
    const SparseRows<T> a = rows_of(at);
    const Residuals<T> assembled = as_assembled(at);
    work_.reset(variables());
    for (Index j = 0; j < variables(); ++j) work_[j] = units_[j] * v[j];
    result.reset(variables());
    W squares = 0;
    for (int i = 0; i < a.rows; ++i) {
      const W factor = assembled.row_factors(stretching_.origin(i), least_curvature_).jacobian;
      const W entry = factor == 0 ? 0 : factor * a.row_times(i, work_.data());
      squares += entry * entry;
      a.add_row(i, factor * entry, result.data());
    }
    for (Index j = 0; j < variables(); ++j) result[j] = units_[j] == 0 ? 0 : units_[j] * result[j];
    return std::sqrt(squares);
  }

  EitherPrecision<T> equations;

 private:
  [[nodiscard]] SparseRows<T> rows_of(const At& at) const {
    return stretching_ ? stretching_.matrix() : at.jacobian;
  }

  [[nodiscard]] Residuals<T> as_assembled(const At& at) const {
    Residuals<T> copy = at;
    copy.loss = loss_;
    return copy;
  }

  void fill(const At& at) {
    const SparseRows<T> a = rows_of(at);
    const Residuals<T> assembled = as_assembled(at);
    const auto factors = [&, is_plain = assembled.is_plain()](Index i) DESCENT_INLINE_LAMBDA {
      using Factors = typename Residuals<T>::RowFactors;
      return is_plain ? Factors{1, 1}
                      : assembled.row_factors(stretching_.origin(i), least_curvature_);
    };
    const auto fits = [&] {
      if (pattern_ != latest_pattern_ || is_extended_ != equations.is_extended())
        equations.start(pattern_ = latest_pattern_, is_extended_);
      const T* const r = stretching_ ? stretching_.residuals() : at.r;
      return equations([&](auto& e) { return e.assemble(a, r, factors, units_.data()); });
    };
    if (latest_pattern_ && fits()) return;
    equations = {};
    latest_pattern_ = std::make_shared<const GramPattern>(a);
    if (!fits()) reject({"least_squares: the entries of a row of the Jacobian are not in order"});
  }

  /// Whether the diagonal has room for the shifts and the low parts of numbers.
  [[nodiscard]] bool is_in_range(Index j) const {
    constexpr W most = 0x1p300;
    const W entry = diagonal(j);
    return is_finite(entry) && entry < most && entry * most > 1;
  }
  [[nodiscard]] bool is_in_range() const {
    for (Index j = 0; j < size_; ++j) {
      if (!is_in_range(j)) return false;
    }
    return true;
  }

  /// Calls `visit(row, column, entry, factor)` for the entries of J in the rows that count.
  template <class Visit>
  void for_each_entry(const At& at, const Visit& visit) const {
    for (Index i = 0; i < at.rows; ++i) {
      const T factor = at.row_factors(i, least_curvature_).jacobian;
      for (int p = at.jacobian.starts[i]; factor != 0 && p < at.jacobian.starts[i + 1]; ++p)
        visit(i, at.jacobian.indices[p], at.jacobian.values[p], factor);
    }
  }

  /// Also finds the unused columns. Returns whether any unit has changed.
  bool choose_units(const At& at, const Box<T>& box, const T* x) {
    List<T> largest(size_);
    List<W> slopes(size_);
    unused_.reset(size_, 1);
    for_each_entry(at, [&](Index i, Index j, T entry, T factor) {
      largest[j] = larger(largest[j], std::abs(factor * entry));
      slopes[j] += W{entry} * at.r[i];
      unused_[j] = 0;
    });
    bool changed = false;
    for (Index j = 0; j < size_; ++j) {
      if (is_in_range(j)) continue;
      const W unit = column_unit(units_[j], largest[j], slopes[j], box, j, x[j]);
      changed = std::exchange(units_[j], unit) != unit || changed;
    }
    return changed;
  }

  /// The pieces of a dense row add more to the diagonal than the row does.
  void measure_columns(const At& at) {
    work_.reset(size_);
    if (stretching_) {
      counts_.reset(at.rows);
      for_each_entry(at, [&](Index i, Index j, T entry, T factor) {
        const W term = units_[j] == 0 ? 0 : units_[j] * entry * factor;
        work_[j] += term * term;
        counts_[i] = 1;
      });
    }
    for (Index j = 0; j < size_; ++j) {
      const W square = stretching_ ? work_[j] : diagonal(j);
      norms_[j] = units_[j] == 0 ? 0 : static_cast<T>(std::sqrt(square) / units_[j]);
    }
  }

  std::shared_ptr<const GramPattern>& latest_pattern_;
  std::shared_ptr<const GramPattern> pattern_;  // that of the equations
  Index size_;
  int entries_ = 0;
  Stretching<T> stretching_;
  RobustLoss loss_;
  W least_curvature_ = 1;
  bool is_extended_ = false;
  List<W> units_;
  List<T> norms_;
  List<char> unused_;
  List<char> counts_;  // whether each row does, if any is stretched
  List<W> work_;
};

}  // namespace descent::detail
