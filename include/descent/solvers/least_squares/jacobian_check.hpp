#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "descent/core/evaluator.hpp"
#include "descent/solvers/least_squares/residuals.hpp"
#include "descent/support/precision.hpp"
#include "descent/support/random.hpp"

// Compares the change of the residuals over a step with the integral of the Jacobian. Over
// longer and longer steps, a misfit that is noise stays the same, and that of a wrong column grows
// in proportion.

namespace descent::detail {

/// How far a column may be off. The standard error of its parameter is off by as much.
template <Real W>
inline constexpr W column_tolerance = 1.0 / 256;

template <Real T, class At>
class JacobianCheck {
  using W = Wide<T>;

 public:
  struct Finding {
    W noise = 0;  ///< the norm of that in the weighted residuals, or 0 if it was not found
    bool is_right = false;
    bool is_wrong = false;
  };

  /// Each evaluation fills in `latest`. `scale` is each variable's, `norms` each column's, and
  /// `model` that of the model's values.
  JacobianCheck(Evaluator<T>& f, const At& latest, const T* scale, const T* norms, W model)
      : f_(f),
        latest_(latest),
        scale_(scale),
        norms_(norms),
        model_(model),
        direction_(f.workspace, f.size),
        at_x_(f.workspace, latest.rows, 3) {}

  /// Moves the variables of a range together.
  DESCENT_COLD Finding compare(Index begin, Index end) {
    Finding found;
    const W weakest = start(begin, end);
    Misfit last;
    // With few residuals, noise may grow in proportion once, so it must have doubled before that.
    bool has_grown = false;
    W largest = 0;
    W least_change = 0;  // at least the spacing of rounded residuals, which bounds their misfit
    for (Index multiple = 1; weakest >= 0; multiple *= growth) {
      const auto length = static_cast<T>(multiple);
      if (length * shortest > longest || !stays_inside(length) ||
          !f_.evaluate_along(direction_[0], length))
        break;
      const Misfit now = misfit(length, multiple > 1);
      if (least_change == 0) least_change = now.change;
      const W allowed = column_tolerance<W> * length * weakest;
      found.is_right = now.change > 0 && now.total <= allowed;
      // Until the change stands out, each misfit is a sample of the noise in two evaluations.
      largest = (std::max)(largest, now.total / std::sqrt(W{2}));
      if (found.noise == 0 && (found.is_right || now.total <= column_tolerance<W> * now.change)) {
        found.noise = largest;
      }
      const bool grows =
          is_in_proportion(now.smooth, last.smooth) && is_in_proportion(now.change, last.change);
      found.is_wrong = std::exchange(has_grown, now.smooth > 2 * last.smooth && last.smooth > 0) &&
                       grows && now.smooth > (std::max)(allowed, least_change);
      if (found.is_right || found.is_wrong) break;
      last = now;
    }
    return found;
  }

  /// A column that the residuals contradict, or -1.
  DESCENT_COLD Index find_wrong_column() {
    // Noise can leave every range in doubt, so only this many are searched without evidence.
    Index doubts = 2 * most_single_columns;
    return find_wrong_column(0, f_.size, doubts);
  }

 private:
  static constexpr int growth = 4;
  static constexpr Index most_single_columns = 32;  // a longer range is cut in half
  // Steps, relative to the scales.
  static constexpr T shortest = (std::max)(32 * epsilon_of<T>, T{0x1p-24});
  static constexpr T longest = 0.25;

  /// Norms over the weighted rows.
  struct Misfit {
    W total = 0;
    W smooth = 0;  // without the rows at a kink, and those that rounding keeps from changing
    W change = 0;
  };

  Index find_wrong_column(Index begin, Index end, Index& doubts) {
    const Index width = end - begin <= most_single_columns ? 1 : (end - begin + 1) / 2;
    for (Index first = begin; first < end; first += width) {
      const Index last = (std::min)(first + width, end);
      const Finding found = compare(first, last);
      if (width == 1 && found.is_wrong) return first;
      if (width == 1 || found.is_right || (!found.is_wrong && --doubts < 0)) continue;
      if (const Index j = find_wrong_column(first, last, doubts); j >= 0) return j;
    }
    return -1;
  }

  static bool is_in_proportion(W now, W last) {
    constexpr W agreement = 8;  // two norms of noise rarely agree this well
    return agreement * std::abs(now - product(W{growth}, last)) < now;
  }

  /// Chooses the direction, and keeps the residuals at x and their slopes along it. Returns the
  /// least change that one of the variables makes, or -1 if no evaluation is left.
  W start(Index begin, Index end) {
    const T* const x = f_.iterate.x;
    T* const d = direction_[0];
    std::fill_n(d, f_.size, T{0});
    W weakest = largest_finite<W>;
    SplitMix64 random(0);  // so that two wrong columns do not cancel
    for (Index j = begin; j < end; ++j) {
      const T above = f_.bounds.highest(j) - x[j];
      const T below = x[j] - f_.bounds.lowest(j);
      // A variable that has ended far below its start is measured by its effect.
      const T scale = model_ > 0 && W{norms_[j]} * scale_[j] > model_
                          ? static_cast<T>(model_ / norms_[j])
                          : scale_[j];
      // A small multiple of a power of two, so that x moves by exactly that much.
      const T size =
          (std::max)({shortest * scale, 8 * epsilon_of<T> * std::abs(x[j]), smallest_normal<T>});
      const T step = std::ldexp(static_cast<T>(2 + (random.next() % 2)), std::ilogb(size) - 1);
      if ((std::max)(above, below) < T{growth} * step) continue;
      d[j] = above >= below ? step : -step;
      if (norms_[j] > 0) weakest = (std::min)(weakest, W{norms_[j]} * step);
    }
    if (!f_.evaluate_again()) return -1;
    std::copy_n(latest_.r, latest_.rows, at_x_[0]);
    for (Index i = 0; i < latest_.rows; ++i) at_x_[1][i] = static_cast<T>(latest_.row_times(i, d));
    return weakest < largest_finite<W> ? weakest : 0;
  }

  [[nodiscard]] bool stays_inside(T length) const {
    for (Index j = 0; j < f_.size; ++j) {
      if (!f_.bounds.contains(j, f_.iterate.x[j] + product(length, direction_[0][j]))) return false;
    }
    return true;
  }

  /// Of the latest evaluation. The slopes at the one before, a quarter of the way, correct the
  /// trapezoid rule for a parabola.
  Misfit misfit(T length, bool has_quarter) {
    constexpr W weight = W{growth * growth} / (6 * (growth - 1));
    constexpr W kink = 0.125;  // a slope that drops to 0 bends by at least twice this share
    Misfit squares;
    for (Index i = 0; i < latest_.rows; ++i) {
      const W before = at_x_[1][i];
      const W after = latest_.row_times(i, direction_[0]);
      const W change = W{latest_.r[i]} - at_x_[0][i];
      const W quarter = std::exchange(at_x_[2][i], static_cast<T>(after));
      const W bend = has_quarter ? quarter - before - ((after - before) / growth) : 0;
      const W missed = change - product<W>(length, ((before + after) / 2) + product(weight, bend));
      if (latest_.weight(i) == 0 || !is_finite(missed)) continue;
      const W square = product(latest_.weight(i) * missed, missed);
      squares.total += square;
      if (change != 0 && std::abs(bend) <= kink * std::abs(before)) squares.smooth += square;
      squares.change += product(latest_.weight(i) * change, change);
    }
    return {std::sqrt(squares.total), std::sqrt(squares.smooth), std::sqrt(squares.change)};
  }

  Evaluator<T>& f_;
  const At& latest_;
  const T* scale_;
  const T* norms_;
  W model_;
  Table<T> direction_;
  Table<T> at_x_;  // the residuals and their slopes, and the slopes at the latest probe
};

}  // namespace descent::detail
