#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "descent/detail/lbfgs/model.hpp"
#include "descent/detail/lbfgs/nearness.hpp"
#include "descent/detail/support/random.hpp"

// A variable that the model takes for far stiffer than it is hardly moves, so no step corrects the
// mistake, and a survey, which follows the model, overlooks it too. An audit moves every variable,
// whatever the model says. Those whose gradient responds far too little are moved again without
// the others, and if that confirms it, the diagonal takes the measured response.

namespace descent::detail {

template <Real T, Index Size>
class Audit {
 public:
  /// `moves` and `diagonal` are scratch vectors.
  Audit(Model<T, Size>& model, const Box<T>& box, const Site<T>& site, T* moves, T* diagonal)
      : model_(model), box_(box), site_(site), moves_(moves), diagonal_(diagonal) {}

  /// Returns whether it corrected the model, which then has forgotten its pairs.
  bool run(const Trial<T>& trial, const Nearness<T>& nearness) {
    std::copy_n(model_.diagonal(), size(), diagonal_);
    std::fill_n(moves_, size(), T{1});
    bool corrected = false;
    for (int round = 0; round < most_rounds; ++round) {
      place(trial.x, nearness);
      if (!trial.is_possible()) break;
      if (!keep_suspects({trial.x, trial.evaluate().g}, round > 0)) break;
      corrected = round > 0;
    }
    if (corrected) {
      model_.restart([&](const auto& at) DESCENT_INLINE_LAMBDA { return at(diagonal_); });
    }
    return corrected;
  }

 private:
  static constexpr int most_rounds = 8;
  static constexpr T too_stiff = 256;

  [[nodiscard]] Index size() const { return model_.passes().size(); }

  /// Moves each suspect downhill. Uneven lengths keep the responses to neighbours from cancelling.
  void place(T* point, const Nearness<T>& nearness) {
    for (Index i = 0; i < size(); ++i) {
      if (moves_[i] != 0) moves_[i] = 1 + (static_cast<T>(random_.next() >> 48U) / 65536);
    }
    model_.passes().map([&](const auto& at) DESCENT_INLINE_LAMBDA {
      const auto length = nearness.span() * nearness.size(at(site_.x), at(diagonal_));
      at.set(point, box_.project(at, at(site_.x) - (sign(at(site_.g)) * at(moves_) * length)));
    });
  }

  /// Clears each variable that responded to the probe. Returns whether a suspect is left.
  bool keep_suspects(const Site<T>& probed, bool correct) {
    bool any = false;
    for (Index i = 0; i < size(); ++i) {
      const T inverse = moves_[i] == 0 ? 0 : inverse_curvature(probed, i);
      const bool suspect = is_finite(inverse) && inverse > too_stiff * diagonal_[i];
      if (suspect && correct) diagonal_[i] = inverse;
      moves_[i] = suspect ? 1 : 0;
      any = any || suspect;
    }
    return any;
  }

  /// What the probe shows of a variable, but no more than would send it beyond |x|, or 1.
  [[nodiscard]] T inverse_curvature(const Site<T>& probed, Index i) const {
    const T move = std::abs(probed.x[i] - site_.x[i]);
    const T pull = std::abs(site_.g[i]);
    if (move == 0 || !is_finite(probed.g[i])) return 0;
    const T least = pull * (std::max)(move / (std::max)(std::abs(site_.x[i]), T{1}),
                                      std::numeric_limits<T>::epsilon());
    return move / (std::max)({std::abs(probed.g[i] - site_.g[i]), least, smallest_normal<T>});
  }

  Model<T, Size>& model_;
  const Box<T>& box_;
  const Site<T>& site_;
  T* moves_;  // not 0 for a suspect
  T* diagonal_;
  SplitMix64 random_{0};
};

}  // namespace descent::detail
