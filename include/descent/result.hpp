#pragma once

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include "descent/parameters.hpp"

namespace descent {

/// Why a run ended.
enum class Stop : std::uint8_t {
  converged,  ///< the gradient is small
  stalled,    ///< x stopped moving, but the gradient is not small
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
  std::string_view advice;
};

constexpr StopText text_of(Stop stop) {
  switch (stop) {
    case Stop::converged:
      return {"converged", "Converged", ""};
    case Stop::stalled:
      return {"stalled", "Stalled",
              " x stopped moving before the gradient was small: the steps are lost in rounding. "
              "Try a larger gradient_tolerance or a wider scalar type, or raise the learning rate "
              "if there is one."};
    case Stop::max_iterations:
      return {"max_iterations", "Reached max_iterations",
              " To go further, raise the limit, or change the learning rate if there is one."};
    case Stop::max_evaluations:
      return {"max_evaluations", "Reached max_evaluations", " To go further, raise the limit."};
    case Stop::non_finite:
      return {"non_finite", "Met NaN or infinity",
              " Check the data and where the objective is defined. If the run diverged, try a "
              "lower rate, clip_norm or bounds."};
    case Stop::line_search:
      return {"line_search", "The line search found no lower point",
              " Check the gradient with descent::check_gradient."};
    case Stop::callback:
      return {"callback", "Stopped by a callback", ""};
    case Stop::time_limit:
      return {"time_limit", "Reached the time limit", ""};
    case Stop::early_stopping:
      return {"early_stopping", "The validation loss stopped improving", ""};
    case Stop::out_of_data:
      return {"out_of_data", "Ran out of data",
              " The source gave no batch. For several epochs it must start again after each end."};
    case Stop::infeasible:
      return {"infeasible", "Could not meet the constraints",
              " No point nearby comes closer. Check that they agree with each other and with the "
              "bounds, or try another start."};
    case Stop::completed:
      return {"completed", "Completed", ""};
    case Stop::saddle:
      return {"saddle", "Reached a saddle",
              " The gradient vanishes here, but f curves down. Start from a point with less "
              "symmetry, or use LBFGS, which leaves saddles."};
    case Stop::plateau:
      return {"plateau", "Reached a plateau",
              " f has ceased to depend on a variable. Start nearer to the answer, or add bounds."};
  }
  return {};
}

inline std::string counted(std::int64_t count, std::string_view noun) {
  return join({count, " ", noun, count == 1 ? "" : "s"});
}

}  // namespace detail

constexpr std::string_view to_string(Stop stop) { return detail::text_of(stop).name; }

inline std::ostream& operator<<(std::ostream& out, Stop stop) { return out << to_string(stop); }

/// The end of a run of `minimize`.
template <Parameter V>
struct Result {
  V x = detail::blank<V>();             ///< the last iterate at which everything was finite
  Wide<ScalarOf<V>> value = 0;          ///< the objective at x
  Wide<ScalarOf<V>> gradient_norm = 0;  ///< largest entry: projected, with l2, without frozen ones
  std::int64_t iterations = 0;
  std::int64_t evaluations = 0;
  Stop stop = Stop::max_iterations;

  [[nodiscard]] bool converged() const { return stop == Stop::converged; }

  friend std::ostream& operator<<(std::ostream& out, const Result& result) {
    const detail::StopText text = detail::text_of(result.stop);
    return out << text.outcome << " after " << detail::counted(result.iterations, "iteration")
               << ", at f = " << result.value << " with a largest gradient entry of "
               << result.gradient_norm << '.' << text.advice
               << (result.converged() && result.iterations == 0 && result.gradient_norm == 0
                       ? " If the start is not a minimum, check that the objective writes g."
                       : "");
  }
};

}  // namespace descent
