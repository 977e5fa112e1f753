#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include "descent/minimize.hpp"
#include "descent/solvers/run_starts.hpp"
#include "descent/solvers/starts.hpp"

namespace descent {

/// Minimizes `f` from every start, and returns the results from the lowest value to the highest.
/// Each run has its own fresh copy of the optimizer and its own copy of `f`, so the results do not
/// depend on the number of threads. What those copies share must be safe to use from all of them.
template <Minimizer M, std::copy_constructible F>
auto multi_start(const M& optimizer, F f, const std::vector<ParametersOf<M>>& starts,
                 const MultiStartOptions<ParametersOf<M>>& options = {}) {
  const auto run = [&](const ParametersOf<M>& start) {
    M fresh = optimizer;
    if constexpr (requires { fresh.restart(); }) {
      fresh.restart();
    } else {
      fresh.reset();
    }
    F own = std::as_const(f);
    return minimize(fresh, own, start, options.each);
  };
  return detail::run_starts(starts, options.threads, detail::Collective<detail::Callable<F>>, run);
}

}  // namespace descent
