#pragma once

#include <algorithm>

#include "descent/termination/line_test.hpp"

// The directions of the stopping test where a few variables have a singular Hessian. Conjugate
// gradients mix its null space with the rest. Cholesky's method on the axes meets each direction
// without curvature once.

namespace descent::detail {

template <Real T>
class AxisLines {
 public:
  AxisLines(Evaluator<T>& f, const Axes<T>& axes, LineTest<T>& test)
      : f_(f), axes_(axes), test_(test), table_(f.workspace, f.size) {}

  /// The model must be empty. An axis whose `response` and slope are 0 is examined only as a part
  /// of the sum; `response` may be null.
  DESCENT_COLD void examine(const T* response) {
    bool is_sum_new =
        false;  // one term may still be a line that has not been examined as it is now
    std::fill_n(sum_, f_.size, T{0});
    // Axes at a bound come last, so that the lines of the others stay within the box.
    for (Index k = 0; k < 2 * f_.size && !test_.is_decided(); ++k) {
      const Index i = k % f_.size;
      if (!axes_.is_free(i) || f_.box.touches(i, f_.iterate.x[i]) != (k >= f_.size)) continue;
      const bool is_unused = response != nullptr && response[i] == 0 && f_.here().g[i] == 0;
      is_sum_new = is_sum_new || is_unused || test_.worst() > LineShape::level;
      std::fill_n(test_.d(), f_.size, T{0});
      test_.d()[i] = axes_.scale(i);
      if (is_unused || test_.examine() != LineShape::curved) sum_[i] = test_.d()[i], ++count_;
    }
    // The saddle of x y z may show only after a term has changed its sign.
    if ((count_ > 1 || is_sum_new) && sum_rises() && count_ > 1) {
      reverse_steepest_term();
      sum_rises();
    }
  }

  /// Of the axes without curvature.
  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] bool lacks_curvature(Index i) const { return sum_[i] != 0; }

 private:
  /// Examines the sum of those axes, which is made conjugate to all the others.
  bool sum_rises() {
    if (test_.is_decided()) return false;
    std::copy_n(sum_, f_.size, test_.d());
    return test_.examine() != LineShape::level;
  }

  void reverse_steepest_term() {
    const auto rise = [&](Index i) { return test_.d()[i] * test_.line().latest_product(i); };
    Index steepest = 0;
    for (Index i = 0; i < f_.size; ++i) {
      if (sum_[steepest] == 0 || (sum_[i] != 0 && rise(i) > rise(steepest))) steepest = i;
    }
    sum_[steepest] = -sum_[steepest];
  }

  Evaluator<T>& f_;
  const Axes<T>& axes_;
  LineTest<T>& test_;
  Table<T> table_;
  T* sum_ = table_[0];
  Index count_ = 0;
};

}  // namespace descent::detail
