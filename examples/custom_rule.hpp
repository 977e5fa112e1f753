// A rule from outside the library. It gives options, state and arithmetic, and gets the rest: SIMD,
// checks, clipping, groups, sparse steps and checkpoints.
#pragma once

#include <array>
#include <descent/optimizers.hpp>
#include <string_view>

// Quasi-hyperbolic momentum (Ma and Yarats, 2019) steps along a blend of the gradient and its
// moving average.
struct QuasiHyperbolic {
  struct Options {
    descent::LearningRate learning_rate = 0.01;
    double beta = 0.999;  // the decay of the average
    double nu = 0.7;      // its share of the blend: 0 is plain descent
  };
  using Memory = descent::NoMemory;
  static constexpr std::string_view name = "QuasiHyperbolic";
  static constexpr auto slot_names = descent::slots_named("mean");

  // These are checked on construction, and compared when a checkpoint is loaded.
  static auto settings(const Options& o) {
    return std::array{descent::Setting{"beta", o.beta, descent::range::below_one},
                      descent::Setting{"nu", o.nu, descent::range::up_to_one}};
  }

  // Runs once a step. The function that it returns runs on every entry, and gives what to subtract.
  template <descent::Real T>
  static auto prepare(const Options& o, descent::Tick tick, Memory& /*memory*/) {
    const descent::Average<T> average(o.beta);
    const descent::Average<T> blend(o.nu);
    const T rate = T(tick.rate);
    return [=](const auto& /*x*/, const auto& g, auto& mean) {
      mean = average(mean, g);
      return rate * blend(mean, g);
    };
  }
};
