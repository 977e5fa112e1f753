#pragma once

#include <cstddef>

#include "descent/support/compiler.hpp"
#include "descent/support/function_ref.hpp"

#ifdef DESCENT_THREADS
#include <atomic>
#include <exception>
#include <thread>
#endif

namespace descent::detail {

#ifdef DESCENT_THREADS
/// Hands out numbered jobs to threads, until none is left or one has thrown.
DESCENT_ON_DEMAND struct JobQueue {
  struct Failure {
    std::size_t job = 0;
    std::exception_ptr error;
  };

  FunctionRef<void(std::size_t)> run;
  std::size_t count;
  std::atomic<std::size_t> next = 0;

  /// Works on this thread and `threads - 1` new ones. Returns the failure of the lowest job.
  Failure work(std::size_t threads) {
    Failure own;
    Failure others;
    std::thread helper;
#ifdef DESCENT_EXCEPTIONS
    try {
#endif
      if (threads > 1 && next + 1 < count)
        helper = std::thread([&] { others = work(threads - 1); });
      while ((own.job = next++) < count) run(own.job);
#ifdef DESCENT_EXCEPTIONS
    } catch (...) {
      own.error = std::current_exception();
      next = count;
    }
#endif
    if (helper.joinable()) helper.join();
    return others.error && (!own.error || others.job < own.job) ? others : own;
  }
};

/// Calls `job(i)` for each i below `count`. If any throws, the exception of the lowest i comes out,
/// as it would on one thread.
template <class Queue = void>
void parallel_for(std::size_t count, std::size_t threads, FunctionRef<void(std::size_t)> job) {
  const std::exception_ptr error = JobQueue<Queue>{job, count}.work(threads).error;
  if (error) std::rethrow_exception(error);
}
#else
inline void parallel_for(std::size_t count, std::size_t /*threads*/,
                         FunctionRef<void(std::size_t)> job) {
  for (std::size_t i = 0; i < count; ++i) job(i);
}
#endif

}  // namespace descent::detail
