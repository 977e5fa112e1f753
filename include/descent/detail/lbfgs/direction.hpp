#pragma once

#include <cstdint>
#include <limits>

#include "descent/detail/lbfgs/nearness.hpp"
#include "descent/detail/lbfgs/path.hpp"
#include "descent/detail/lbfgs/subspace.hpp"

namespace descent::detail {

/// What a run needs to know of a direction d.
template <Real T>
struct Heading {
  T slope;   ///< g'd
  T reach;   ///< the largest entry of d, relative to its variable; at least 1 if d meets a wall
  T extent;  ///< the largest entry of x

  [[nodiscard]] bool is_downhill() const { return is_finite(slope) && slope < 0; }
};

/// Finds the search direction d.
template <Real T, Index Size>
class Direction {
 public:
  Direction(Model<T, Size>& model, Box<T> box)
      : model_(model),
        box_(box),
        columns_(model.passes().size(), box ? 2 : 1),
        compact_form_(model.capacity()),
        subspace_(box ? model.capacity() : 0) {}

  /// Aims from the site at the model's minimum.
  Heading<T> aim(const Site<T>& site, const Ruler<T>& ruler) {
    if (!box_) return unconstrained(site, ruler);
    // As the Cauchy point of L-BFGS-B does, a scaled gradient step picks the variables to hold.
    // Those that the model then sends through a wall join them.
    if (hold(site, Test::gradient_step)) {
      subspace_.step(model_, site.g, free(), d());
    } else {
      unconstrained(site, ruler);
    }
    if (hold(site, Test::model_step)) subspace_.step(model_, site.g, free(), d());
    const Heading<T> heading = trim(site, ruler);
    if (heading.is_downhill()) return heading;
    // Holding only what already rests on a wall always leads downhill.
    hold(site, Test::touching);
    subspace_.step(model_, site.g, free(), d());
    return trim(site, ruler);
  }

  /// The path along the latest direction.
  [[nodiscard]] Path<T, Size> path_from(const Site<T>& origin) const {
    return {model_.passes(), box_, origin, columns_[0]};
  }

 private:
  enum class Test : std::uint8_t { gradient_step, model_step, touching };

  DESCENT_INLINE T* d() { return columns_[0]; }
  DESCENT_INLINE T* free() { return columns_[1]; }

  /// Holds each variable that the tested move takes to a wall, and points d at that wall. Returns
  /// whether it held any that was free.
  bool hold(const Site<T>& site, Test test) {
    return model_.passes().template reduce<1>([&](const auto& at) DESCENT_INLINE_LAMBDA {
      // A little too far, so that rounding cannot leave the variable short of the wall.
      constexpr T beyond = 1 + (4 * std::numeric_limits<T>::epsilon());
      auto down = (box_.lower(at) - at(site.x)) * beyond;
      auto up = (box_.upper(at) - at(site.x)) * beyond;
      if (test == Test::touching) {
        down = select(down < 0, -largest_finite<T>, 0);
        up = select(up > 0, largest_finite<T>, 0);
      }
      const auto move = test == Test::model_step ? at(d()) : -(at(model_.diagonal()) * at(site.g));
      // D is positive, but reads as 0 past the end.
      const auto was_free = test == Test::model_step ? at(free()) : sign(at(model_.diagonal()));
      const auto is_free = select(move > down, select(move < up, was_free, 0), 0);
      at.set(free(), is_free);
      at.set(d(), clamp(move, down, up));
      return std::array{was_free - is_free};
    })[0] > 0;
  }

  /// The step to the model's minimum, as if there were no box.
  Heading<T> unconstrained(const Site<T>& site, const Ruler<T>& ruler) {
    const T* c = compact_form_.begin_step(model_, site.g, d());
    const Pairs<T> pairs = model_.pairs();
    const Columns<T, Size> steps(pairs, pairs.steps);
    const auto [slope, reach, extent] =
        model_.passes().template reduce<3, 2>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          return record(at, site, ruler, -(at(d()) + steps.times(at, c)));
        });
    return {slope, reach, extent};
  }

  /// Drops what pushes against a wall.
  Heading<T> trim(const Site<T>& site, const Ruler<T>& ruler) {
    const auto [slope, reach, extent] =
        model_.passes().template reduce<3, 2>([&](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto move = box_.feasible_move(at, at(site.x), at(d()));
          auto terms = record(at, site, ruler, move);
          terms[1] = maximum(terms[1], lands(box_, at, at(site.x), move));
          return terms;
        });
    return {slope, reach, extent};
  }

  /// Stores a pack of d, and returns its terms of the Heading.
  template <class P>
  DESCENT_INLINE std::array<P, 3> record(const At<P>& at, const Site<T>& site,
                                         const Ruler<T>& ruler, const P& move) {
    at.set(d(), move);
    return {at(site.g) * move, abs(move) / (ruler.magnitude(at(site.x)) + ruler.floor),
            abs(at(site.x))};
  }

  Model<T, Size>& model_;
  Box<T> box_;
  Table<T, Size, 2> columns_;
  CompactForm<T, Size> compact_form_;
  Subspace<T, Size> subspace_;
};

}  // namespace descent::detail
