#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include "descent/core/bounds.hpp"
#include "descent/core/indices.hpp"
#include "descent/core/parameters.hpp"

namespace descent {

/// Why a run ended.
enum class Stop : std::uint8_t {
  converged,  ///< x is a local minimum, or within the caller's gradient_tolerance
  stalled,    ///< x stopped moving short of that
  max_iterations,
  max_evaluations,
  non_finite,   ///< the objective gave NaN or infinity, or a step would have overflowed
  line_search,  ///< no lower point was found along a direction that should lead down
  callback,
  time_limit,
  early_stopping,  ///< the validation loss stopped improving
  completed,       ///< `train` ran all its epochs
  saddle,          ///< the gradient is small, but f curves down
  plateau,         ///< f has ceased to depend on a variable
  out_of_data,     ///< the source of `train_on` gave no batch in an epoch
  infeasible,      ///< the constraints are not met, and no point nearby comes closer
};

namespace detail {

struct StopText {
  std::string_view name;
  std::string_view outcome;
};

/// In the order of the enumerators.
inline constexpr std::array<StopText, 14> stop_texts{{
    {"converged", "Converged"},
    {"stalled", "Stalled"},
    {"max_iterations", "Reached max_iterations"},
    {"max_evaluations", "Reached max_evaluations"},
    {"non_finite", "Met NaN or infinity"},
    {"line_search", "The line search found no lower point"},
    {"callback", "Stopped by a callback"},
    {"time_limit", "Reached the time limit"},
    {"early_stopping", "The validation loss stopped improving"},
    {"completed", "Completed"},
    {"saddle", "Reached a saddle"},
    {"plateau", "Reached a plateau"},
    {"out_of_data", "Ran out of data"},
    {"infeasible", "Could not meet the constraints"},
}};

constexpr const StopText& text_of(Stop stop) { return stop_texts[static_cast<std::size_t>(stop)]; }

inline std::string counted(std::int64_t count, std::string_view noun) {
  return join({count, " ", noun, count == 1 ? "" : "s"});
}

/// A sentence about these variables, which ends in `one` or in `several`.
DESCENT_COLD inline void print_indices(std::ostream& out, const Indices& indices, const char* one,
                                       const char* several) {
  constexpr std::size_t most_shown = 5;
  const std::size_t count = indices.size();
  for (std::size_t k = 0; k < count && k < most_shown; ++k) {
    out << (k == 0 ? " x[" : k + 1 == count ? " and x[" : ", x[") << indices[k] << ']';
  }
  if (count > most_shown) out << " and " << count - most_shown << " more";
  if (count > 0) out << (count == 1 ? one : several);
}

}  // namespace detail

constexpr std::string_view to_string(Stop stop) { return detail::text_of(stop).name; }

inline std::ostream& operator<<(std::ostream& out, Stop stop) { return out << to_string(stop); }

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
  held_by_decay,   ///< x settled where decay or a penalty balances the gradient
};

constexpr std::string_view to_string(Diagnosis diagnosis) {
  constexpr std::array names{"none",           "converging",   "crawling",  "oscillating",
                             "diverging",      "above_start",  "unbounded", "noisy",
                             "wrong_gradient", "held_by_decay"};
  return names[static_cast<std::size_t>(diagnosis)];
}

inline std::ostream& operator<<(std::ostream& out, Diagnosis diagnosis) {
  return out << to_string(diagnosis);
}

/// The end of a run of `minimize`.
template <Parameter V>
struct Result {
  V x = detail::blank<V>();             ///< the last iterate at which everything was finite
  Wide<ScalarOf<V>> value = 0;          ///< the objective at x
  Wide<ScalarOf<V>> gradient_norm = 0;  ///< largest entry: projected, with l2, without frozen ones
  std::int64_t iterations = 0;
  std::int64_t evaluations = 0;
  Stop stop = Stop::max_iterations;
  Diagnosis diagnosis = Diagnosis::none;
  std::string_view advice{};  ///< what to change, if anything; it stays valid for good
  std::int64_t calls = 0;     ///< of the function in `finite_difference`, or else `evaluations`
  /// The variables that have left for a plateau, or for an f without a minimum.
  Indices runaway{};
  Indices fixed{};     ///< as in the options
  Bounds<V> bounds{};  ///< as in the options, with equal limits for the fixed entries

  [[nodiscard]] bool converged() const { return stop == Stop::converged; }

  friend std::ostream& operator<<(std::ostream& out, const Result& result) {
    out << detail::text_of(result.stop).outcome << " after "
        << detail::counted(result.iterations, "iteration") << ", at f = " << result.value
        << " with a largest gradient entry of " << result.gradient_norm << '.';
    detail::print_indices(out, result.fixed, " is fixed.", " are fixed.");
    detail::print_indices(out, result.runaway, " runs away.", " run away.");
    return out << (result.advice.empty() ? "" : " ") << result.advice;
  }
};

}  // namespace descent
