#pragma once

#include <optional>

#include "descent/minimize.hpp"
#include "descent/solvers/lbfgs/search.hpp"
#include "descent/support/empty_braces.hpp"

namespace descent {

struct LBFGSOptions {
  /// How many past steps shape the next one. Each takes two vectors like x. Unset, it suits the
  /// number of variables.
  std::optional<Index> memory{};
  double l1 = 0;          ///< this times |x|₁ is added to the objective; gives exact zeros
  Index unpenalized = 0;  ///< how many entries at the end of x `l1` leaves out, as for an intercept
};

/// The limited-memory BFGS method, for smooth objectives, with or without bounds. It needs no
/// learning rate, and runs through `minimize`. Passed by name, it keeps the curvature that it has
/// learned for a call that goes on where the last one ended.
template <Parameter V>
class LBFGS {
 public:
  using Parameters = V;
  using Options = LBFGSOptions;

  LBFGS() = default;
  explicit LBFGS(detail::EmptyBraces /*defaults*/) {}
  explicit LBFGS(const Options& options) : options_(options) {
    detail::at_least("LBFGS", "memory", options.memory.value_or(1), 1);
    detail::checked("LBFGS", {"l1", options.l1, range::non_negative});
    detail::at_least("LBFGS", "unpenalized", options.unpenalized, 0);
  }

  [[nodiscard]] const Options& options() const { return options_; }

  /// As new.
  void reset() { shape_.reset(); }

  template <Objective<V> F>
  friend detail::QuasiNewtonSearch<V, F> start_search(LBFGS& self, detail::Problem<V, F>& problem,
                                                      detail::Point<V>& point) {
    const auto l1 = self.l1_segment(detail::size_of(point.x));
    self.fit(point.x);
    return {self.state_, l1, problem, point};
  }

  /// The next search keeps the curvature, though its objective has changed a little.
  friend void keep_curvature(LBFGS& self) { self.state_.keeps_curvature = true; }

 private:
  [[nodiscard]] detail::Segment<ScalarOf<V>> l1_segment(Index size) const {
    if (options_.unpenalized > size) {
      detail::reject({"LBFGS: unpenalized is ", options_.unpenalized, ", but x has size ", size});
    }
    return {.end = size - options_.unpenalized, .l1 = static_cast<ScalarOf<V>>(options_.l1)};
  }

  void fit(const V& x) {
    if (shape_) {
      detail::require_shape<V>(x, "the start", *shape_,
                               "the x of earlier runs (reset() starts afresh)");
    } else {
      const Index size = detail::size_of(x);
      state_.hessian.resize(size, options_.memory.value_or(detail::default_memory(size)));
      shape_ = detail::shape_as<V>(x);
    }
  }

  Options options_;
  std::optional<detail::Shape> shape_;
  detail::QuasiNewtonState<ScalarOf<V>, detail::fixed_size<V>> state_;
};

}  // namespace descent
