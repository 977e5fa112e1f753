#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "descent/detail/simd/entrywise.hpp"
#include "descent/detail/step/segment.hpp"
#include "descent/parameters.hpp"

namespace descent {
namespace detail {

/// Bounds that have been checked against x. Both limits have its shape.
template <Parameter V>
struct Box {
  V lower;
  V upper;

  void project(V& x) const {
    const auto nearest = [](const auto& at, const auto& low, const auto& high)
                             DESCENT_INLINE_LAMBDA { return clamp(at, low, high); };
    entrywise<extent_of<V>>(size_of(x), data_of(x), nearest, data_of(x), data_of(lower),
                            data_of(upper));
  }

  /// Frozen entries cannot be projected, so they must be inside already.
  DESCENT_COLD void require_frozen_inside(const V& x, Segments<ScalarOf<V>> segments) const {
    for (Index i = 0; segments.count > 1 && i < size_of(x); ++i) {
      const auto entry = data_of(x)[i];
      if ((entry < data_of(lower)[i] || entry > data_of(upper)[i]) && segments.holding(i)->frozen) {
        reject(
            {"the start is ", entry, " at index ", i, ", which is frozen but outside its bounds"});
      }
    }
  }

  /// The gradient without the entries that only push x against a bound.
  void project_gradient(const V& x, const V& gradient, V& projected) const {
    const auto unblocked = [](const auto& g, const auto& at, const auto& low,
                              const auto& high) DESCENT_INLINE_LAMBDA {
      return select(g > 0, select(at > low, g, 0), select(at < high, g, 0));
    };
    entrywise<extent_of<V>>(size_of(x), data_of(projected), unblocked, data_of(gradient),
                            data_of(x), data_of(lower), data_of(upper));
  }
};

}  // namespace detail

/// A box for x: `{lower, upper}`. Each side is shaped like x, or is one number for every entry.
/// Limits may be infinite, and equal limits fix an entry.
template <Parameter V>
class Bounds {
 public:
  class Limit {
   public:
    template <Number N>
    Limit(N all) : all_(static_cast<ScalarOf<V>>(all)) {}
    template <DenseExpression E>
      requires detail::Like<E, V>
    Limit(const E& each) : each_(detail::evaluated<V>(each, "a bound")), uniform_(false) {}

    Limit(std::initializer_list<ScalarOf<V>> each)
      requires(detail::is_vector<V> && !Real<V>)
        : Limit(Eigen::Map<const Eigen::VectorX<ScalarOf<V>>>(each.begin(), std::ssize(each))) {}

    [[nodiscard]] V shaped_like(const V& x, std::string_view what) const {
      V limit = uniform_ ? x : each_;
      detail::require_shape<V>(limit, what, detail::shape_as<V>(x));
      if (uniform_) std::fill_n(detail::data_of(limit), detail::size_of(limit), all_);
      return limit;
    }

   private:
    V each_ = detail::blank<V>();
    ScalarOf<V> all_ = 0;
    bool uniform_ = true;
  };

  /// No bounds.
  Bounds() = default;
  Bounds(Limit lower, Limit upper)
      : lower_(std::move(lower)), upper_(std::move(upper)), given_(true) {}

  /// The box for this x, or nothing if there are no bounds.
  [[nodiscard]] std::optional<detail::Box<V>> box_for(const V& x) const {
    if (!given_) return std::nullopt;
    return box(x);
  }

  /// The same for bounds that were given. Refuses an empty box.
  [[nodiscard]] DESCENT_NOINLINE detail::Box<V> box(const V& x) const {
    detail::Box<V> fitted{lower_.shaped_like(x, "the lower bound"),
                          upper_.shaped_like(x, "the upper bound")};
    for (Index i = 0; i < detail::size_of(x); ++i) {
      const auto& lower = detail::data_of(fitted.lower)[i];
      const auto& upper = detail::data_of(fitted.upper)[i];
      if (detail::is_nan(lower) || detail::is_nan(upper) || lower > upper ||
          (!detail::is_finite(lower) && lower > 0) || (!detail::is_finite(upper) && upper < 0)) {
        detail::reject({"the bounds at index ", i, " are ", lower, " and ", upper,
                        ", but lower must be at most upper, with a finite number in between"});
      }
    }
    return fitted;
  }

 private:
  Limit lower_ = 0;
  Limit upper_ = 0;
  bool given_ = false;
};

}  // namespace descent
