#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <memory>
#include <utility>

#include "descent/solvers/sparse_fit/sparse_problem.hpp"
#include "descent/support/random.hpp"

// The normal equations square the condition of J, so in double they cannot tell a singular value of
// 1e-8 from 0. A small shift of the diagonal keeps their factorization and the steps finite, and
// one solve shows whether the shift has mattered. If so, `resolve_rank` finds the variables whose
// pivots are due to the shift, and checks on J itself that they span a null space. Then they are
// held, and the rest is regular. If they do not, J is badly conditioned, and the equations go on in
// twice the precision.

namespace descent::detail {

template <Real T>
class SparseSystem;
template <Real T>
struct SparseReport;

/// |r + J s|² near one point, for a sparse J. It stands in for LinearModel.
template <Real T>
class SparseModel {
  using W = Wide<T>;

 public:
  using At = SparseResiduals<T>;
  using System = SparseSystem<T>;
  using Report = SparseReport<T>;
  static constexpr bool is_sparse = true;

  /// What the models of one run share.
  struct Scratch {
    Scratch(Workspace& /*workspace*/, Index /*rows*/, Index /*size*/) {}
    std::shared_ptr<const GramPattern> pattern;
  };

  SparseModel(Workspace& /*workspace*/, Scratch& scratch, Index size)
      : scratch_(scratch), size_(size), problem_(scratch.pattern, size), held_(size) {}

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Scratch& scratch() { return scratch_; }
  [[nodiscard]] SparseProblem<T>& problem() { return problem_; }
  [[nodiscard]] T norm(Index j) const { return problem_.norms()[j]; }
  [[nodiscard]] const T* norms() const { return problem_.norms(); }
  [[nodiscard]] bool is_unused(Index j) const { return problem_.is_unused(j); }
  [[nodiscard]] W rounding() const { return rounding_; }
  [[nodiscard]] W rank_tolerance() const { return ColumnRounding<T>::margin * rounding_; }

  /// Takes the residuals at x. Returns false, with the model lost, if they are not finite.
  bool factor(const At& at, W least_curvature, const Box<T>& box, const T* x) {
    rounding_ = ColumnRounding<T>::of(at.rows);
    const bool is_sound = problem_.assemble(at, least_curvature, box, x);
    forget_factor();
    return is_sound;
  }

  void gradient(T* g) const {
    for (Index j = 0; j < size_; ++j) g[j] = static_cast<T>(2 * problem_.half_gradient(j));
  }

  /// Keeps the factorization.
  void set_gradient(const T* g) {
    problem_.equations([&](auto& e) {
      for (Index j = 0; j < size_; ++j) e.set_b(j, g[j] * problem_.unit(j) / 2);
    });
  }

  /// Chooses the parameters that the factorization leaves out.
  template <class IsHeld>
  void hold(const IsHeld& is_held) {
    bool has_changed = false;
    for (Index j = 0; j < size_; ++j) {
      const char held = is_held(j) ? 1 : 0;
      has_changed = std::exchange(held_[j], held) != held || has_changed;
    }
    if (has_changed) forget_factor();
  }
  /// For the standard errors. Returns whether they need `resolve_rank`.
  bool needs_jacobian_to_hold(const bool* at_bound) {
    hold([&](Index j) { return at_bound[j] || norm(j) == 0; });
    return !is_resolved_ && !is_regular();
  }

  /// Whether the factorization has variable j.
  [[nodiscard]] bool is_active(Index j) const {
    return (j >= size_ || held_[j] == 0) && dependent_[j] == 0;
  }

  /// Factors J'J + λD², for the diagonal D in `scaling`.
  void factor_damped(W damping, const T* scaling) {
    if (damping == 0 && std::exchange(is_undamped_, true)) return;
    is_undamped_ = damping == 0;
    constexpr W growth = 16;
    while (!factor_shifted(shift_, damping, scaling) && shift_ < 1) shift_ *= growth;
  }

  /// Whether the active variables are so far from singular that the shift has no effect.
  bool is_regular() { return least_eigenvalue() > resolution * shift_; }

  /// Of A'A in the active variables, with a diagonal of 1. It is one step of inverse iteration,
  /// which is near the least eigenvalue if that stands apart, and else among the small ones.
  W least_eigenvalue() {
    if (least_eigenvalue_ > 0) return least_eigenvalue_;
    factor_damped(0, nullptr);
    SplitMix64 random(0);
    List<W> z(problem_.variables());
    for (Index j = 0; j < z.count(); ++j)
      z[j] = is_active(j) ? random.near_unit() * std::sqrt(problem_.diagonal(j)) : 0;
    List<W> w = z;
    solve(w);
    const W length = scaled_norm(w);
    return least_eigenvalue_ =
               length == 0 ? 1 : dot(z.data(), w.data(), z.count()) / length / length;
  }

  /// If the factorization is near singular, makes it regular or finds that it cannot be. Returns
  /// whether anything has changed. `at` must be what was factored.
  bool resolve_rank(const At& at) {
    if (is_resolved_ || is_regular()) return false;
    while (!hold_dependent(at) && EitherPrecision<T>::can_extend &&
           !problem_.equations.is_extended()) {
      problem_.extend(at);
      forget_factor();
      if (is_regular()) break;
    }
    is_resolved_ = true;
    return true;
  }

  /// The dimension of the null space, in the parameters that are not held.
  [[nodiscard]] Index nullity() const { return nullity_; }
  /// The largest magnitudes in random vectors from it, of scaled norm 1. Empty unless it is clear.
  [[nodiscard]] const List<W>& null_vector() const { return null_vector_; }
  /// Whether the model is regular only since it leaves out parameters that no bound holds.
  [[nodiscard]] bool has_redundancy() const {
    for (Index j = 0; j < size_; ++j) {
      if (is_unused(j)) return true;
    }
    return nullity_ > 0;
  }

  /// Whether the same variables are redundant as in a model of another point.
  bool has_redundancy_of(const SparseModel& other, const At& at) {
    if (problem_.variables() != other.problem_.variables()) return false;
    for (Index j = 0; j < size_; ++j) {
      if (other.is_unused(j) && !is_unused(j)) return false;
    }
    hold([&](Index j) { return other.held_[j] != 0; });
    return other.nullity_ == 0 || spans_null_space(other.dependent_, at);
  }

  /// v becomes (A'A)⁻¹v in the active variables, and 0 in the others.
  void solve(List<W>& v) const {
    problem_.equations([&](auto& e) { e.solve(v.data()); });
    for (Index j = 0; j < v.count(); ++j) v[j] = is_active(j) ? v[j] : 0;
  }

  /// These two are the stopping test's Preconditioner. A column that is nearly 0 says nothing of
  /// the curvature, and its variable takes its scale instead.
  bool write_inverse_diagonal(const T* scales, T* diagonal) const {
    for (Index j = 0; j < size_; ++j) diagonal[j] = inverse_curvature(j, scales);
    return least_eigenvalue_ > resolution * shift_;
  }
  void precondition(const T* scales, const T* gradient, T* step) {
    factor_damped(0, nullptr);
    List<W> v(problem_.variables());
    for (Index j = 0; j < size_; ++j) v[j] = gradient[j] * problem_.unit(j);
    solve(v);
    for (Index j = 0; j < size_; ++j) {
      step[j] = is_active(j) ? static_cast<T>(-v[j] * problem_.unit(j) / 2)
                             : -gradient[j] * inverse_curvature(j, scales);
    }
  }

 private:
  /// An eigenvalue counts from this many shifts on. The shift then changes an error by 0.2%.
  static constexpr W resolution = 256;

  void forget_factor() {
    constexpr W margin = 4;  // so that rounding leaves the pivots positive
    shift_ =
        (std::max)(margin * problem_.rounding(), rank_tolerance() * rank_tolerance() / resolution);
    is_resolved_ = false;
    nullity_ = 0;
    set_dependent(List<char>(problem_.variables()));
  }

  void set_dependent(List<char> dependent) {
    dependent_ = std::move(dependent);
    null_vector_.clear();
    is_undamped_ = false;
    least_eigenvalue_ = 0;
  }

  /// `shift` is relative to the diagonal.
  bool factor_shifted(W shift, W damping, const T* scaling) {
    return problem_.equations([&](auto& e) {
      return e.factor([&](Index j) {
        if (!is_active(j) || e.diagonal(j) == 0) return e.held;
        const W reach = damping > 0 && j < size_ ? scaling[j] * problem_.unit(j) : 0;
        return (shift * e.diagonal(j)) + (damping * reach * reach);
      });
    });
  }

  /// A pivot is |A v|² + shift |v|² for a vector v in the variables up to its own. If it doubles
  /// under `resolution` times the shift, then v counts as a null vector. Returns whether those are.
  bool hold_dependent(const At& at) {
    const auto pivots = [&] {
      List<W> all(problem_.variables());
      for (Index j = 0; j < all.count(); ++j)
        all[j] = problem_.equations([j](auto& e) { return e.pivot(j); });
      return all;
    };
    factor_damped(0, nullptr);
    const List<W> before = pivots();
    is_undamped_ = false;
    if (!factor_shifted(resolution * shift_, 0, nullptr)) return false;
    const List<W> after = pivots();
    List<char> dependent(before.count());
    for (Index j = 0; j < before.count(); ++j) dependent[j] = after[j] > 2 * before[j] ? 1 : 0;
    nullity_ = std::count(dependent.begin(), dependent.end(), 1);
    if (nullity_ > 0 && spans_null_space(dependent, at)) return true;
    set_dependent(List<char>(before.count()));
    return false;
  }

  /// Whether the other variables are regular, and make up for a random move of these.
  bool spans_null_space(const List<char>& dependent, const At& at) {
    set_dependent(dependent);
    if (!is_regular()) return false;
    // An entry of one vector may cancel by chance, in float for about one variable in a thousand.
    constexpr int draws = std::same_as<T, W> ? 1 : 3;
    SplitMix64 random(1);
    List<W> largest(dependent.count());
    for (int draw = 0; draw < draws; ++draw) {
      if (!raise_to_null_vector(largest, random, at)) return false;
    }
    null_vector_ = std::move(largest);
    return true;
  }

  /// Raises `largest` to the magnitudes of a random null vector. Returns false if J has none.
  bool raise_to_null_vector(List<W>& largest, SplitMix64& random, const At& at) {
    List<W> v(largest.count());
    for (Index j = 0; j < v.count(); ++j) {
      const W square = problem_.diagonal(j);
      if (dependent_[j] != 0) v[j] = random.near_unit() / (square > 0 ? std::sqrt(square) : 1);
    }
    // Iterative refinement, for as long as it gains.
    List<W> correction;
    W misfit = problem_.multiply(at, v, correction);
    for (W last = largest_finite<W>; misfit > rounding_ * scaled_norm(v) && 2 * misfit < last;) {
      solve(correction);
      add_multiple(v.data(), -1, correction.data(), v.count());
      last = std::exchange(misfit, problem_.multiply(at, v, correction));
    }
    const W length = scaled_norm(v);
    if (!is_finite(misfit) || misfit > rank_tolerance() * length) return false;
    for (Index j = 0; j < v.count(); ++j)
      largest[j] = (std::max)(largest[j], std::abs(v[j]) / length);
    return true;
  }

  /// As if every column had a norm of 1.
  [[nodiscard]] W scaled_norm(const List<W>& v) const {
    W squares = 0;
    for (Index j = 0; j < v.count(); ++j) squares += v[j] * problem_.diagonal(j) * v[j];
    return std::sqrt(squares);
  }

  [[nodiscard]] T inverse_curvature(Index j, const T* scales) const {
    const W square = 2 * W{norm(j)} * norm(j);
    return square > smallest_normal<T> ? static_cast<T>(1 / square) : scales[j] * scales[j];
  }

  Scratch& scratch_;
  Index size_;
  SparseProblem<T> problem_;
  List<char> held_;
  List<char> dependent_;  // for each variable of the problem
  List<W> null_vector_;
  Index nullity_ = 0;
  W rounding_ = 0;
  W shift_ = 0;
  W least_eigenvalue_ = 0;    // or 0 if it is not known
  bool is_undamped_ = false;  // whether the factorization is, and is up to date
  bool is_resolved_ = false;
};

}  // namespace descent::detail
