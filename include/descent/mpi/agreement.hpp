#pragma once

#include <array>
#include <cstdint>
#include <exception>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

#include "descent/core/result.hpp"
#include "descent/mpi/communicator.hpp"

namespace descent::detail {

/// An exception, in a form that can be sent.
struct Failure {
  enum class Kind : char { mistake, checkpoint, other };
  Kind kind;
  std::string message;

  explicit Failure(const std::exception* error)
      : kind(dynamic_cast<const std::invalid_argument*>(error) != nullptr ? Kind::mistake
             : dynamic_cast<const CheckpointError*>(error) != nullptr     ? Kind::checkpoint
                                                                          : Kind::other),
        message(error != nullptr ? error->what() : "an exception of an unknown type") {}
};

/// What a small all-reduce settles: the reason to stop, and whether any rank has failed.
struct Outcome {
  std::optional<Stop> stop{};
  std::optional<Failure> failure{};  ///< of the lowest rank that has one

  void raise_failure() const {
    if (!failure) return;
    if (failure->kind == Failure::Kind::mistake) raise(std::invalid_argument(failure->message));
    if (failure->kind == Failure::Kind::checkpoint) raise(CheckpointError(failure->message));
    raise(mpi::RankError(failure->message));
  }
};

/// Every rank brings its own outcome and leaves with the same one. Of several reasons to stop, the
/// first in `Stop` wins.
inline Outcome common_outcome(const Communicator& comm, const Outcome& own) {
  constexpr std::int64_t none = (std::numeric_limits<std::int64_t>::max)();
  std::array<std::int64_t, 2> least{own.stop ? static_cast<std::int64_t>(*own.stop) : none,
                                    own.failure ? comm.rank() : none};
  comm.all_reduce(least.data(), 2, MPI_MIN);
  const auto [stop, failed_rank] = least;

  Outcome outcome;
  if (stop != none) outcome.stop = static_cast<Stop>(stop);
  if (failed_rank != none) {
    Failure& failure = outcome.failure.emplace(own.failure.value_or(Failure(nullptr)));
    auto kind = static_cast<char>(failure.kind);
    comm.broadcast(&kind, 1, static_cast<int>(failed_rank));
    comm.broadcast(failure.message, static_cast<int>(failed_rank));
    failure.kind = static_cast<Failure::Kind>(kind);
    failure.message += join({" (on rank ", failed_rank, ")"});
  }
  return outcome;
}

}  // namespace descent::detail
