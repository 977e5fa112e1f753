#pragma once

#include <mpi.h>

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "descent/support/errors.hpp"

namespace descent::detail {

template <Number N>
MPI_Datatype mpi_type() {
  if constexpr (std::same_as<N, char>) return MPI_CHAR;
  if constexpr (std::same_as<N, float>) return MPI_FLOAT;
  if constexpr (std::same_as<N, double>) return MPI_DOUBLE;
  if constexpr (std::same_as<N, long double>) return MPI_LONG_DOUBLE;
  if constexpr (std::same_as<N, std::int64_t>) return MPI_INT64_T;
}

/// The collective calls that descent makes, on arrays of any length.
class Communicator {
 public:
  /// MPI counts in int, so longer arrays go in pieces. This size also keeps byte counts in range.
  static constexpr Index default_piece = Index{1} << 26U;

  explicit Communicator(MPI_Comm comm, Index piece = default_piece) : comm_(comm), piece_(piece) {
    int started = 0;
    int finished = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (started == 0 || finished != 0) reject({"MPI is not running: call MPI_Init first"});
    if (comm == MPI_COMM_NULL) reject({"the communicator is MPI_COMM_NULL"});
    int joins_two_groups = 0;
    check(MPI_Comm_test_inter(comm, &joins_two_groups));
    if (joins_two_groups != 0) reject({"the communicator must not be an intercommunicator"});
    check(MPI_Comm_rank(comm, &rank_));
    check(MPI_Comm_size(comm, &size_));
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }

  template <Number N>
  void all_reduce(N* numbers, Index count, MPI_Op operation) const {
    in_pieces(count, [&](Index at, int length) {
      return MPI_Allreduce(MPI_IN_PLACE, numbers + at, length, mpi_type<N>(), operation, comm_);
    });
  }

  template <Number N>
  void broadcast(N* numbers, Index count, int root = 0) const {
    in_pieces(count, [&](Index at, int length) {
      return MPI_Bcast(numbers + at, length, mpi_type<N>(), root, comm_);
    });
  }

  void broadcast(std::string& text, int root = 0) const {
    auto length = static_cast<std::int64_t>(text.size());
    broadcast(&length, 1, root);
    text.resize(static_cast<std::size_t>(length));
    broadcast(text.data(), length, root);
  }

  /// Each rank's number, in the order of the ranks.
  [[nodiscard]] std::vector<std::int64_t> gather(std::int64_t own) const {
    std::vector<std::int64_t> all(static_cast<std::size_t>(size_));
    check(MPI_Allgather(&own, 1, MPI_INT64_T, all.data(), 1, MPI_INT64_T, comm_));
    return all;
  }

 private:
  void in_pieces(Index count, const std::invocable<Index, int> auto& call) const {
    for (Index at = 0; at < count; at += piece_) {
      check(call(at, static_cast<int>((std::min)(count - at, piece_))));
    }
  }

  static void check(int status) {
    if (status == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(status, text.data(), &length);
    raise(std::runtime_error(join({"descent: MPI failed: ", text.data()})));
  }

  MPI_Comm comm_;
  Index piece_;
  int rank_ = 0;
  int size_ = 1;
};

}  // namespace descent::detail
