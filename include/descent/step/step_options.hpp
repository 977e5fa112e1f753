#pragma once

#include <optional>
#include <vector>

#include "descent/core/layout.hpp"

namespace descent {
namespace detail {

/// The type of an option `weight_decay`, which exists only for its error. In PyTorch that name
/// means one thing for AdamW and another for the rest.
struct WeightDecay {
  WeightDecay() = default;
  template <Number N>
  WeightDecay(N /*decay*/) {
    static_assert(
        !Number<N>,
        "descent: there is no weight_decay; in the optimizer's second argument write "
        "{.decoupled_decay = d}, as in AdamW, or {.l2 = d}, which adds d x to the gradient");
  }
};

}  // namespace detail

/// Settings for a block of x, or for several. What is left unset comes from StepOptions.
struct Group {
  Block block{};
  double rate_scale = 1;  ///< multiplies the block's step and its decoupled decay
  std::optional<double> decoupled_decay{};
  std::optional<double> l2{};
  bool frozen = false;  ///< x and state stay as they are, and the gradient is not looked at
  std::optional<double> l1{};
  std::vector<Block> blocks{};  ///< more blocks with these settings; `block` may then be left out
};

/// Options that work with every rule. They apply in the order: clip, l2, l1, decay, rule.
struct StepOptions {
  std::optional<double> decoupled_decay{};  ///< x *= 1 - rate * this; unset is 0, or AdamW's 0.01
  double l2 = 0;                            ///< this times x is added to the gradient
  std::optional<double> clip_norm{};        ///< a longer gradient is scaled to this Euclidean norm
  std::optional<double> clip_value{};       ///< then each entry is limited to plus or minus this
  std::vector<Group> groups{};
  int threads = 1;           ///< more than 1 needs a build with OpenMP
  bool check_finite = true;  ///< off, a bad gradient goes straight into x and the state
  double l1 = 0;             ///< this times |x|₁ is added to the objective; gives exact zeros
  detail::WeightDecay weight_decay{};  ///< setting it is an error that names the choices
};

}  // namespace descent
