#pragma once

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "descent/solvers/constraints/hessian_pattern.hpp"
#include "descent/solvers/constraints/lagrangian_hessian.hpp"
#include "descent/solvers/constraints/sparse_factor.hpp"

namespace descent::detail {

/// The Hessian of the Lagrangian, from one difference of its gradient for each colour of its
/// columns. The first run finds the pattern, which grows if it turns out to lack entries.
template <Real T>
class SparseHessian final : public LagrangianHessian<T> {
  using W = Wide<T>;

 public:
  static std::unique_ptr<LagrangianHessian<T>> make() { return std::make_unique<SparseHessian>(); }
  [[nodiscard]] std::unique_ptr<LagrangianHessian<T>> clone() const override {
    return std::make_unique<SparseHessian>(*this);
  }

  void reset(Index size, Index /*rows*/, W curvature) override {
    if (!has_pattern_) {
      Array<char> none;
      none.resize(size);
      set_pattern({}, none);
    }
    is_complete_ = false;
    std::fill(matrix_.values.begin(), matrix_.values.end(), W{0});
    guess_ = curvature;
    multipliers_.clear();
  }

  void rescale(const W* ratios, W factor) override {
    guess_ *= factor;
    for_each_entry([&](Index i, Index j, W& value) { value *= factor * ratios[i] * ratios[j]; });
  }

  [[nodiscard]] W mean_diagonal() const override {
    W sum = 0;
    for (const W value : matrix_.values) sum += std::abs(value);
    return guess_ + (sum / static_cast<W>((std::max)(matrix_.rows(), Index{1})));
  }

  /// The guess stands in for the curvature of the constraints, until a step has given multipliers.
  bool learn(const W* s, const W* y, bool /*is_conjugate*/) override {
    constexpr W most_surprise = 0.1;
    is_in_doubt_ = is_in_doubt_ || (guess_ == 0 && misses(s, y, most_surprise, 0));
    if (has_pattern_) guess_ = 0;
    return true;
  }

  bool measure(Subproblem<T>& at, bool is_far) override {
    if (!is_far && !is_in_doubt_ && still_holds(at)) return true;
    multipliers_ = at.state->multipliers;
    if (!has_pattern_ && !extend_pattern(at)) return false;
    measure_entries(at);
    if (!std::exchange(is_in_doubt_, false) || is_complete_ || predicts_a_move(at)) return true;
    const Index before = matrix_.values.size();
    if (!extend_pattern(at)) return false;
    is_complete_ = matrix_.values.size() == before;
    measure_entries(at);
    return true;
  }

 private:
  static W difference_length(const Subproblem<T>& at) {
    return at.f->estimates_gradient() ? root_of_epsilon<T>(3) : relative_step<T>;
  }

  /// Moves each variable inward by a share of that length. False if that gives no change y_.
  bool take_difference(Subproblem<T>& at, const auto& share_of) {
    const W length = difference_length(at);
    for (Index j = 0; j < at.size(); ++j) s_[j] = share_of(j) * length * at.inward(j);
    const std::optional<PointView<T>> trial = at.evaluate(s_.data());
    if (!trial || !is_finite(trial->value)) return false;
    at.measure_change(*trial, s_.data(), y_.data());
    return true;
  }

  /// Where f is undefined, the last values stay.
  void measure_entries(Subproblem<T>& at) {
    for (int colour = 0; colour < colour_count_; ++colour) {
      if (!take_difference(at, [&](Index j) { return colours_[j] == colour ? W{1} : W{0}; }))
        continue;
      for_each_entry([&](Index i, Index j, W& value) {
        if (colours_[j] == colour && shows(i, j)) value = s_[j] != 0 ? y_[i] / s_[j] : 0;
      });
    }
    for_each_entry([&](Index i, Index j, W& value) {
      if (j >= i) return;
      W& mirror = matrix_.values[place_of(j, i)];
      value = mirror = !shows(i, j) ? mirror : !shows(j, i) ? value : (value + mirror) / 2;
    });
  }

  /// Whether the entries miss the change y over s, by more than a share of its size and `least`.
  [[nodiscard]] bool misses(const W* s, const W* y, W share, W least) const {
    W miss = 0;
    W size = 0;
    for (Index i = 0; i < matrix_.rows(); ++i) {
      const W predicted = matrix_.dot(i, s);
      miss = (std::max)(miss, std::abs(y[i] - predicted));
      size = (std::max)({size, std::abs(y[i]), std::abs(predicted)});
    }
    return miss > (share * size) + least;
  }

  /// A branch in a function, or another problem of the same size, may have entries outside the
  /// pattern. A random move of all variables shows them.
  bool predicts_a_move(Subproblem<T>& at) {
    constexpr W most_error = 0.01;
    const W length = difference_length(at);
    SplitMix64 random(1);
    return !take_difference(at, [&](Index /*j*/) { return std::abs(random.near_unit()); }) ||
           !misses(s_.data(), y_.data(), most_error, length * std::sqrt(length));
  }

  void for_each_entry(const auto& visit) {
    for (Index i = 0; i < matrix_.rows(); ++i) {
      for (Index k = matrix_.starts[i]; k < matrix_.starts[i + 1]; ++k) {
        visit(i, Index{matrix_.columns[k]}, matrix_.values[k]);
      }
    }
  }

  [[nodiscard]] Index place_of(Index i, Index j) const {
    const int* const columns = matrix_.columns.data();
    return std::lower_bound(columns + matrix_.starts[i], columns + matrix_.starts[i + 1], j) -
           columns;
  }

  /// Whether the last measurement serves at a point nearby.
  [[nodiscard]] bool still_holds(const Subproblem<T>& at) const {
    constexpr W most_change = 1e-2;
    const Array<W>& now = at.state->multipliers;
    if (this->shift > 0 || multipliers_.size() != now.size()) return false;
    W change = 0;
    W size = 0;
    for (Index i = 0; i < now.size(); ++i) {
      const W scale = at.scales[at.size() + i];
      change = (std::max)(change, std::abs(now[i] - multipliers_[i]) * scale);
      size = (std::max)(size, std::abs(now[i]) * scale);
    }
    return change <= most_change * size;
  }

  /// A dense variable has a colour to itself. Its row shows only the columns that have one too.
  [[nodiscard]] bool shows(Index i, Index j) const { return !is_dense(i) || is_dense(j); }
  [[nodiscard]] bool is_dense(Index j) const { return colours_[j] >= shared_colours_; }

  /// Adds the entries that there are near the iterate. Returns false if the Hessian is dense. Where
  /// f is undefined, a later iterate tries again.
  bool extend_pattern(Subproblem<T>& at) {
    constexpr Index most_dense = 16;  // BFGS then needs fewer evaluations than the pattern does
    if (at.size() <= most_dense) return false;
    HessianPattern<T> pattern;
    const PatternOutcome outcome = pattern.find(at);
    if (outcome != PatternOutcome::found) return outcome != PatternOutcome::too_dense;
    for_each_entry([&](Index i, Index j, W /*value*/) {
      pattern.entries.push_back({static_cast<int>(i), static_cast<int>(j)});
    });
    for (Index j = 0; j < at.size(); ++j) {
      if (is_dense(j)) pattern.is_dense[j] = 1;
    }
    set_pattern(pattern.entries, pattern.is_dense);
    return has_pattern_ = true;
  }

  void set_pattern(const Entries& found, const Array<char>& dense) {
    const Index size = dense.size();
    Entries all = found;
    for (const auto& [i, j] : found) all.push_back({j, i});
    Array<int> dense_rows;
    for (int i = 0; i < size; ++i) {
      if (dense[i] != 0) dense_rows.push_back(i);
    }
    for (const int i : dense_rows) {
      for (const int j : dense_rows) all.push_back({i, j});
    }
    std::sort(all.begin(), all.end());
    all.resize(std::unique(all.begin(), all.end()) - all.begin());
    matrix_.clear();
    matrix_.append_rows(size, [&](const auto& visit) {
      for (const auto& [i, j] : all) visit(i, j, W{0});
    });
    const auto is_in_dense = [&](const auto& entry) {
      return dense[entry.first] + dense[entry.second] > 0;
    };
    all.resize(std::remove_if(all.begin(), all.end(), is_in_dense) - all.begin());
    colour_count_ = shared_colours_ = colour_columns(all, size, colours_);
    for (const int j : dense_rows) colours_[j] = colour_count_++;
    s_.resize(size);
    y_.resize(size);
    factor_.forget();
  }

  void multiply_by_hessian(const W* d, W* result) const override {
    for (Index i = 0; i < matrix_.rows(); ++i) result[i] = matrix_.dot(i, d) + (guess_ * d[i]);
  }
  bool try_factor(const CompressedRows<W>& jacobian) override {
    return factor_.factor(*this, jacobian, matrix_, guess_);
  }
  void substitute(const CompressedRows<W>& /*jacobian*/, W* right) override {
    factor_.substitute(right);
  }

  CompressedRows<W> matrix_;  // both triangles
  W guess_ = 0;               // on the diagonal, besides
  Array<W> multipliers_;      // of the last measurement
  bool has_pattern_ = false;
  bool is_in_doubt_ = false;  // a step has changed the gradient otherwise than the entries say
  bool is_complete_ = false;  // a search for more entries has found none
  Array<int> colours_;
  int colour_count_ = 0;
  int shared_colours_ = 0;
  Array<W> s_;
  Array<W> y_;
  SparseFactor<W> factor_;
};

}  // namespace descent::detail
