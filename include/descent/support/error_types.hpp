#pragma once

#include <stdexcept>
#include <string>

#include "descent/support/scalars.hpp"

namespace descent {

/// A gradient that holds NaN or infinity, or is so large that the step would overflow.
class NonFiniteGradient : public std::runtime_error {
 public:
  NonFiniteGradient(const std::string& what, Index index)
      : std::runtime_error(what), index_(index) {}

  /// The first entry at fault, counted in the storage order of the parameter type.
  [[nodiscard]] Index index() const noexcept { return index_; }

 private:
  Index index_;
};

/// A checkpoint that cannot be written, or is damaged, or belongs to another run.
class CheckpointError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace mpi {

/// An exception on another rank. std::invalid_argument and CheckpointError keep their own type.
class RankError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace mpi
}  // namespace descent
