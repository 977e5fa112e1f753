#pragma once

#include <concepts>
#include <string_view>

#include "descent/support/errors.hpp"

// Which rules can take `learning_rate = automatic`, and the error everywhere else.

namespace descent::rules {
struct GradientDescent;
struct Momentum;
struct Nesterov;
}  // namespace descent::rules

namespace descent::detail {

/// A rule that derives from one of these does not count, since it has an update of its own.
template <class R>
concept ClassicRule = std::same_as<R, rules::GradientDescent> || std::same_as<R, rules::Momentum> ||
                      std::same_as<R, rules::Nesterov>;

/// Whether a rule is one of those three, and its momentum, for the automatic rate.
struct ClassicForm {
  bool is_classic = false;
  bool looks_ahead = false;
  double momentum = 0;
};

[[noreturn]] DESCENT_COLD inline void reject_automatic(std::string_view owner) {
  reject({owner,
          ": learning_rate = automatic works only with GradientDescent, Momentum or Nesterov "
          "passed to minimize. Here give a number or a schedule, or use Prodigy, which needs no "
          "tuning"});
}

template <class O>
void require_given_rate([[maybe_unused]] std::string_view owner,
                        [[maybe_unused]] const O& optimizer) {
  if constexpr (requires { optimizer.has_automatic_rate(); }) {
    if (optimizer.has_automatic_rate()) reject_automatic(owner);
  }
}

}  // namespace descent::detail
