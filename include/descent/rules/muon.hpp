#pragma once

#include <vector>

#include "descent/rules/muon/direction.hpp"
#include "descent/step/optimizer.hpp"

namespace descent {
namespace rules {

/// Momentum, with the singular values of each matrix of it moved towards 1 (Jordan et al., 2024).
struct Muon {
  struct Options {
    LearningRate learning_rate = 1e-3;
    double momentum = 0.95;
    bool nesterov = true;
    int iterations = 5;           ///< of Newton and Schulz
    double epsilon = 1e-7;        ///< the least norm that a matrix is divided by
    bool match_adamw = false;     ///< scales the step so that AdamW's rates carry over
    std::vector<Block> blocks{};  ///< the matrices of a flat x
  };
  using Memory = NoMemory;
  static constexpr std::string_view name = "Muon";
  static constexpr double default_decoupled_decay = 0.1;
  static constexpr auto slot_names = slots_named("mean");

  template <Real T>
  using Direction = detail::OrthogonalDirection<Muon, T>;

  static auto settings(const Options& o) {
    return std::array{
        Setting{"momentum", o.momentum, range::below_one}, Setting{"nesterov", o.nesterov},
        Setting{"iterations", static_cast<double>(o.iterations), range::positive},
        Setting{"epsilon", o.epsilon, range::moderate}, Setting{"match_adamw", o.match_adamw}};
  }

  /// What is orthogonalized: the new mean, or with `nesterov` the one after it.
  template <Real T>
  static auto input(const Options& o) {
    return Average<T>(o.nesterov ? o.momentum * o.momentum : o.momentum);
  }

  static double scale(const Options& o, Index rows, Index cols) {
    const auto longer = static_cast<double>((std::max)(rows, cols));
    return o.match_adamw ? 0.2 * std::sqrt(longer) : std::sqrt(longer / static_cast<double>(cols));
  }

  template <Real T>
  static auto prepare(const Options& o, Tick tick, Memory& /*memory*/) {
    const Average<T> average(o.momentum);
    const T rate = T(tick.rate);
    return [=](const auto& /*x*/, const auto& g, auto& m, const auto& direction)
               DESCENT_INLINE_LAMBDA {
                 m = average(m, g);
                 return rate * direction;
               };
  }
};

}  // namespace rules

template <Parameter V>
using Muon = RuleOptimizer<rules::Muon, V>;

}  // namespace descent
