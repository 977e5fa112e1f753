#pragma once

#include <algorithm>
#include <concepts>
#include <type_traits>
#include <vector>

#include "descent/core/minimize_options.hpp"
#include "descent/core/result.hpp"
#include "descent/core/serial.hpp"
#include "descent/support/parallel_for.hpp"
#include "descent/support/setting.hpp"

// What `multi_start` shares for objectives and for residuals.

namespace descent {

template <Parameter V, class Options = MinimizeOptions<V>>
struct MultiStartOptions {
  Options each{};  ///< for every run
  int threads = 1;
};

/// The result of one run of `multi_start`, and where it began.
template <Parameter V, std::derived_from<Result<V>> Run = Result<V>>
struct StartResult : Run {
  V start = detail::blank<V>();
  Index start_index = 0;
};

namespace detail {

/// Lower values first, NaN and infinity last, and ties in the order of the starts. Points that miss
/// their constraints follow those that meet them.
template <Parameter V, class Run>
bool sorts_before(const StartResult<V, Run>& a, const StartResult<V, Run>& b) {
  if (is_finite(a.value) != is_finite(b.value)) return is_finite(a.value);
  if constexpr (requires { a.feasible; }) {
    if (a.feasible != b.feasible) return a.feasible;
    if (!a.feasible && is_finite(a.value) && a.violation != b.violation) {
      return a.violation < b.violation;
    }
  }
  if (is_finite(a.value) && a.value != b.value) return a.value < b.value;
  return a.start_index < b.start_index;
}

/// The sorted results of `run(start)`. The ranks of a sum must make their collective calls in one
/// order, so a run that `is_collective` gets one thread.
template <Parameter V, std::invocable<const V&> Run>
auto run_starts(const std::vector<V>& starts, int thread_count, bool is_collective,
                const Run& run) {
  using Each = std::invoke_result_t<const Run&, const V&>;
  at_least("multi_start", "threads", thread_count, 1);
  at_least("multi_start", "the number of starts", std::ssize(starts), 1);
  std::vector<StartResult<V, Each>> results(starts.size());
  const auto threads = is_collective ? 1 : static_cast<std::size_t>(thread_count);
  parallel_for(starts.size(), threads, [&](std::size_t i) {
    const SerialOnly scope(threads > 1 ? SerialOnly::Reason::on_threads : SerialOnly::Reason::none);
    results[i] = {run(starts[i]), starts[i], static_cast<Index>(i)};
  });
  std::sort(results.begin(), results.end(), sorts_before<V, Each>);
  return results;
}

}  // namespace detail
}  // namespace descent
