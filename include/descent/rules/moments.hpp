#pragma once

#include "descent/step/optimizer.hpp"

namespace descent::rules {

/// The options that Adam and its relatives share.
template <class O>
concept MomentOptions = requires(const O& o) { o.beta1 + o.beta2 + o.epsilon; };

/// What Adam and its relatives share: moving averages of g and g² that start at 0, and the powers
/// of the betas that correct for that start.
struct Moments {
  struct Memory {
    double beta1_power = 1;
    double beta2_power = 1;

    void advance(const MomentOptions auto& o) {
      beta1_power = decayed(beta1_power, o.beta1);
      beta2_power = decayed(beta2_power, o.beta2);
    }
  };
  static constexpr auto slot_names = slots_named("mean", "mean_square");

  static auto settings(const MomentOptions auto& o) {
    return std::array{Setting{"beta1", o.beta1, range::below_one},
                      Setting{"beta2", o.beta2, range::below_one},
                      Setting{"epsilon", o.epsilon, range::moderate}};
  }

  /// Moves both averages towards a new gradient.
  template <Real T>
  class Tracker {
   public:
    explicit Tracker(const MomentOptions auto& o) : first_(o.beta1), second_(o.beta2) {}

    DESCENT_INLINE void operator()(const auto& g, auto& m, auto& v) const {
      m = first_(m, g);
      v = second_(v, g * g);
    }

   private:
    Average<T> first_;
    Average<T> second_;
  };
};

}  // namespace descent::rules
