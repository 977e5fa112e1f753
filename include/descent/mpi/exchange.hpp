#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "descent/core/fingerprint.hpp"
#include "descent/mpi/communicator.hpp"

namespace descent::detail {

/// The one all-reduce of an evaluation. Ahead of the gradient it carries the value, a count of the
/// ranks that are leaving the run, and the bits of a fingerprint of x. Counts and bits are small
/// whole numbers, so their sums are exact.
template <Real T>
class Exchange {
 public:
  void prepare(Index size) { buffer_.resize(static_cast<std::size_t>(header + size)); }

  /// Adds up `weight` times each rank's value and gradient.
  template <Parameter V>
  Wide<T> sum(const Communicator& comm, const V& x, Wide<T> value, V& g, double weight) {
    buffer_[value_at] = static_cast<T>(weight * value);
    buffer_[leaving_at] = 0;
    const std::uint32_t print = fingerprint(x);
    for (unsigned bit = 0; bit < print_bits; ++bit) {
      buffer_[print_at + bit] = static_cast<T>((print >> bit) & 1U);
    }
    Eigen::Map<Eigen::Array<T, Eigen::Dynamic, 1>> gradient(buffer_.data() + header, size_of(g));
    gradient = static_cast<T>(weight) * flat(g);
    comm.all_reduce(buffer_.data(), std::ssize(buffer_), MPI_SUM);
    flat(g) = gradient;
    return buffer_[value_at];
  }

  /// Meets the other ranks' next `sum` or `leave`, to tell them that this one is leaving.
  void leave(const Communicator& comm) {
    std::fill(buffer_.begin(), buffer_.end(), T{0});
    buffer_[leaving_at] = 1;
    comm.all_reduce(buffer_.data(), std::ssize(buffer_), MPI_SUM);
  }

  [[nodiscard]] bool someone_left() const { return buffer_[leaving_at] > 0; }

  /// Each bit of the fingerprint was set on all ranks or on none.
  [[nodiscard]] bool had_same_x(const Communicator& comm) const {
    return std::all_of(buffer_.data() + print_at, buffer_.data() + header,
                       [&](T count) { return count == 0 || count == static_cast<T>(comm.size()); });
  }

 private:
  static constexpr unsigned value_at = 0;
  static constexpr unsigned leaving_at = 1;
  static constexpr unsigned print_at = 2;
  static constexpr unsigned print_bits = 32;
  static constexpr Index header = print_at + print_bits;

  std::vector<T> buffer_;
};

}  // namespace descent::detail
