#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "descent/core/indices.hpp"
#include "descent/core/parameters.hpp"
#include "descent/linear/box.hpp"

namespace descent {

/// A box for x: `{lower, upper}`. Each side is shaped like x, or is one number for every entry.
/// Limits may be infinite, and equal limits fix an entry.
template <Parameter V>
class Bounds {
  using T = ScalarOf<V>;

 public:
  class Limit {
   public:
    template <Number N>
    Limit(N all) {
      all_.fill(static_cast<T>(all));
    }
    template <DenseExpression E>
      requires detail::Like<E, V>
    Limit(const E& each) : each_(detail::evaluated<V>(each, "a bound")), is_scalar_(false) {}

    Limit(std::initializer_list<T> each)
      requires(detail::is_vector<V> && !Real<V>)
        : Limit(Eigen::Map<const Eigen::VectorX<T>>(each.begin(),
                                                    static_cast<Eigen::Index>(each.size()))) {}

   private:
    friend class Bounds;

    [[nodiscard]] detail::Limit<T> view_for(const V& x, std::string_view what) const {
      if (!is_scalar_) detail::require_shape<V>(each_, what, detail::shape_as<V>(x));
      if (is_scalar_ || detail::size_of(x) == 0) return {all_.data(), 0};
      return {detail::data_of(each_), ~Index{0}};
    }

    V each_ = detail::blank<V>();
    std::array<T, detail::array_alignment / sizeof(T)> all_{};  // fills the widest pack
    bool is_scalar_ = true;
  };

  /// No bounds.
  Bounds() = default;
  Bounds(Limit lower, Limit upper)
      : lower_(std::move(lower)), upper_(std::move(upper)), given_(true) {}

  /// A view of these bounds for x, valid as long as they are. Refuses a box that holds no point.
  [[nodiscard]] detail::Box<T> box_for(const V& x) const& {
    return given_ ? checked_box(x) : detail::Box<T>{};
  }
  detail::Box<T> box_for(const V& x) const&& = delete;

  /// These bounds, with both limits of the chosen entries at their values in x.
  [[nodiscard]] DESCENT_COLD Bounds fixing(const Indices& chosen, const V& x) const {
    const detail::Box<T> box = box_for(x);
    const Index size = detail::size_of(x);
    Bounds result(0, 0);
    result.lower_.each_ = result.upper_.each_ = x;
    result.lower_.is_scalar_ = result.upper_.is_scalar_ = false;
    T* const lower = detail::data_of(result.lower_.each_);
    T* const upper = detail::data_of(result.upper_.each_);
    for (Index i = 0; i < size; ++i) {
      lower[i] = box ? box.lower[i] : -detail::hidden_infinity<T>();
      upper[i] = box ? box.upper[i] : detail::hidden_infinity<T>();
    }
    for (const Index i : chosen) {
      if (i < 0 || i >= size) detail::reject({"fixed has ", i, ", but x has ", size, " entries"});
      const T value = lower[i] = upper[i] = detail::data_of(x)[i];
      if (!box.contains(i, value))
        detail::reject({"x[", i, "] is fixed at ", value, ", which is outside the bounds"});
    }
    return result;
  }

 private:
  [[nodiscard]] DESCENT_NOINLINE detail::Box<T> checked_box(const V& x) const {
    const detail::Box<T> box{lower_.view_for(x, "the lower bound"),
                             upper_.view_for(x, "the upper bound")};
    const Index distinct = lower_.is_scalar_ && upper_.is_scalar_ ? 1 : detail::size_of(x);
    for (Index i = 0; i < distinct; ++i) {
      const T lower = box.lower[i];
      const T upper = box.upper[i];
      if (detail::is_nan(lower) || detail::is_nan(upper) || lower > upper ||
          (!detail::is_finite(lower) && lower > 0) || (!detail::is_finite(upper) && upper < 0)) {
        detail::reject({"the bounds at index ", i, " are ", lower, " and ", upper,
                        ", but lower must be at most upper, with a finite number in between"});
      }
    }
    return box;
  }

  Limit lower_ = 0;
  Limit upper_ = 0;
  bool given_ = false;
};

namespace detail {

template <Parameter V>
Passes<ScalarOf<V>, fixed_size<V>> passes_over(const V& x) {
  return Passes<ScalarOf<V>, fixed_size<V>>(size_of(x));
}

/// Calls an objective or a loss. One with a member `evaluate_within` is told the bounds. `rest` is
/// g, or a batch and g.
template <Parameter V, class F, class... Rest>
DESCENT_INLINE auto call_within(F& f, [[maybe_unused]] const Box<ScalarOf<V>>& box, const V& x,
                                Rest&... rest) {
  if constexpr (requires { f.evaluate_within(box, x, rest...); }) {
    if (box) return f.evaluate_within(box, x, rest...);
  }
  return f(x, rest...);
}

/// Moves x to the nearest point of the box.
template <Parameter V>
void project(const Box<ScalarOf<V>>& box, V& x) {
  for (Index i = 0; box && i < size_of(x); ++i) {
    data_of(x)[i] = std::clamp(data_of(x)[i], box.lower[i], box.upper[i]);
  }
}

/// The same for the start of a run. An Optimizer has an overload of its own.
template <class M, Parameter V>
void project_start(const M& /*method*/, const Box<ScalarOf<V>>& box, V& x) {
  project(box, x);
}

}  // namespace detail
}  // namespace descent
