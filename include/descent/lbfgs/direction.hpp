#pragma once

#include <cstdint>
#include <limits>

#include "descent/lbfgs/path.hpp"
#include "descent/lbfgs/subspace.hpp"

namespace descent::detail {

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
  Direction(Model<T, Size>& model, Walls<T> walls)
      : model_(model),
        walls_(walls),
        columns_(model.space().size(), walls.exist() ? 2 : 1),
        coefficients_(model.capacity()),
        subspace_(walls.exist() ? model.capacity() : 0) {}

  /// Aims from the site at the model's minimum. `floor` is the size of a variable that is 0.
  Heading<T> aim(const Site<T>& site, T floor) {
    if (!walls_.exist()) {
      solve(site, false);
      return trim(site, floor);
    }
    // As the Cauchy point of L-BFGS-B does, a scaled gradient step picks the variables to hold.
    // Those that the model then sends through a wall join them.
    solve(site, hold(site, Test::gradient_step));
    if (hold(site, Test::model_step)) solve(site, true);
    const Heading<T> heading = trim(site, floor);
    if (heading.is_downhill()) return heading;
    // Holding only what already rests on a wall always leads downhill.
    solve(site, hold(site, Test::touching));
    return trim(site, floor);
  }

  /// The path along the latest direction.
  [[nodiscard]] Path<T, Size> path_from(const Site<T>& origin) const {
    return {model_.space(), walls_, origin, columns_[0]};
  }

 private:
  enum class Test : std::uint8_t { gradient_step, model_step, touching };

  T* d() { return columns_[0]; }
  T* free() { return columns_[1]; }

  /// Holds each variable that the tested move takes to a wall, and points d at that wall. Returns
  /// whether it held any that was free.
  bool hold(const Site<T>& site, Test test) {
    return model_.space().template reduce<1>(
               [=, walls = walls_, diagonal = model_.diagonal(), ds = d(),
                frees = free()](const auto& at) DESCENT_INLINE_LAMBDA {
                 // A little too far, so that rounding cannot leave the variable short of the wall.
                 constexpr T beyond = 1 + (4 * std::numeric_limits<T>::epsilon());
                 auto down = (at(walls.lower) - at(site.x)) * beyond;
                 auto up = (at(walls.upper) - at(site.x)) * beyond;
                 if (test == Test::touching) {
                   down = select(down < 0, -largest_finite<T>, 0);
                   up = select(up > 0, largest_finite<T>, 0);
                 }
                 const auto move = test == Test::model_step ? at(ds) : -(at(diagonal) * at(site.g));
                 const auto was_free = test == Test::model_step ? at(frees) : sign(at(diagonal));
                 const auto is_free = select(move > down, select(move < up, was_free, 0), 0);
                 at.set(frees, is_free);
                 at.set(ds, clamp(move, down, up));
                 return std::array{was_free - is_free};
               })[0] > 0;
  }

  void solve(const Site<T>& site, bool any_held) {
    if (any_held) {
      subspace_.step(model_, site.g, free(), d());
    } else {
      newton_step(model_, coefficients_, site.g, d());
    }
  }

  /// Drops what pushes against a wall, and measures the rest.
  Heading<T> trim(const Site<T>& site, T floor) {
    const auto [slope, reach, extent] = model_.space().template reduce<3, 2>(
        [=, walls = walls_, ds = d()](const auto& at) DESCENT_INLINE_LAMBDA {
          const auto move = walls.allow(at, at(site.x), at(ds));
          if (walls.exist()) at.set(ds, move);
          const auto size = abs(at(site.x));
          return std::array{at(site.g) * move,
                            maximum(abs(move) / (size + floor), walls.lands(at, at(site.x), move)),
                            size};
        });
    return {slope, reach, extent};
  }

  Model<T, Size>& model_;
  Walls<T> walls_;
  Table<T, Size, 2> columns_;
  Coefficients<T, Size> coefficients_;
  Subspace<T, Size> subspace_;
};

}  // namespace descent::detail
