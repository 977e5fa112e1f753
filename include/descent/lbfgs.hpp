#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "descent/minimize.hpp"
#include "descent/solvers/lbfgs/search.hpp"
#include "descent/support/empty_braces.hpp"

namespace descent {

struct LBFGSOptions {
  /// At most this many past steps shape the next one. Each takes two vectors like x. Unset, it
  /// suits the number of variables.
  std::optional<Index> memory{};
  double l1 = 0;          ///< this times |x|₁ is added to the objective; gives exact zeros
  Index unpenalized = 0;  ///< how many entries at the end of x `l1` leaves out, as for an intercept
};

/// The limited-memory BFGS method, for smooth objectives, with or without bounds. It needs no
/// learning rate, and runs through `minimize`. Passed by name, it keeps the curvature that it has
/// learned for a call that goes on where the last one ended.
template <Parameter V>
class LBFGS {
  using T = ScalarOf<V>;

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

  // The rest is for `minimize`.

  static constexpr std::size_t workspace_bytes =
      detail::Direction<T, -1>::workspace_bytes(detail::size_on_stack<V>);

  friend auto start_search(LBFGS& self, detail::TypedEvaluator<V>& f) {
    self.fit(f.x);
    return self.method_.search(f, {self.segments_.data(), 2});
  }

  friend void keep_curvature_of(LBFGS& self) { self.method_.keep_curvature(); }

 private:
  void fit(const V& x) {
    const Index size = detail::size_of(x);
    if (options_.unpenalized > size) {
      detail::reject({"LBFGS: unpenalized is ", options_.unpenalized, ", but x has size ", size});
    }
    if (shape_) {
      detail::require_shape<V>(x, "the start", *shape_,
                               "the x of earlier runs (reset() starts afresh)");
    } else {
      method_.resize(size, options_.memory.value_or(detail::default_memory(size)));
      shape_ = detail::shape_as<V>(x);
    }
    // The type is named, since nvcc drops the designators of a bare list in an assignment.
    segments_[0] =
        detail::Segment<T>{.end = size - options_.unpenalized, .l1 = static_cast<T>(options_.l1)};
    segments_[1].end = size;
  }

  Options options_;
  std::optional<detail::Shape> shape_;
  std::array<detail::Segment<T>, 2> segments_{};  // with l1, and without
  detail::QuasiNewton<T, detail::size_if_small<V>> method_;
};

}  // namespace descent
