#pragma once

#include <cstdint>
#include <ostream>
#include <string_view>

namespace descent {

/// What a run of `minimize` showed, besides why it ended.
enum class Diagnosis : std::uint8_t {
  none,
  converging,      ///< the gradient was falling steadily
  crawling,        ///< f fell, but the gradient hardly did
  oscillating,     ///< f went up and down, or stayed, while x moved
  diverging,       ///< f was growing
  above_start,     ///< f ended higher than it began
  unbounded,       ///< f fell beyond any plausible value
  noisy,           ///< f is not a smooth function of x alone
  wrong_gradient,  ///< the values contradict the gradient
  held_by_decay,   ///< x settled where decoupled decay balances the gradient
};

constexpr std::string_view to_string(Diagnosis diagnosis) {
  switch (diagnosis) {
    case Diagnosis::none:
      return "none";
    case Diagnosis::converging:
      return "converging";
    case Diagnosis::crawling:
      return "crawling";
    case Diagnosis::oscillating:
      return "oscillating";
    case Diagnosis::diverging:
      return "diverging";
    case Diagnosis::above_start:
      return "above_start";
    case Diagnosis::unbounded:
      return "unbounded";
    case Diagnosis::noisy:
      return "noisy";
    case Diagnosis::wrong_gradient:
      return "wrong_gradient";
    case Diagnosis::held_by_decay:
      return "held_by_decay";
  }
  return {};
}

inline std::ostream& operator<<(std::ostream& out, Diagnosis diagnosis) {
  return out << to_string(diagnosis);
}

}  // namespace descent
