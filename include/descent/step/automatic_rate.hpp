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

/// A rule that derives from one of these is not one: it has an update of its own.
template <class R>
concept ClassicRule = std::same_as<R, rules::GradientDescent> || std::same_as<R, rules::Momentum> ||
                      std::same_as<R, rules::Nesterov>;

/// What tells the three apart.
struct ClassicForm {
  bool is_classic = false;
  bool looks_ahead = false;
  double momentum = 0;
};

template <class R>
ClassicForm classic_form_of([[maybe_unused]] const typename R::Options& options) {
  if constexpr (ClassicRule<R> && requires { options.momentum; }) {
    return {true, std::same_as<R, rules::Nesterov>, options.momentum};
  } else {
    return {ClassicRule<R>};
  }
}

template <class Holder>
bool is_classic([[maybe_unused]] const Holder& rule) {
  if constexpr (requires { rule.classic_form(); }) return rule.classic_form().is_classic;
  return false;
}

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
