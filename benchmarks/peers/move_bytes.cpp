#include "peers/peers.hpp"

namespace peers {

template <std::floating_point T>
void move_bytes(std::span<T> x, const T* g, T* m, T* v) {
#pragma omp simd simdlen(64 / sizeof(T))
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] -= g[i];
    m[i] += g[i];
    v[i] += g[i];
  }
}

std::uint8_t read_bytes(std::span<const std::byte> bytes) {
  std::uint8_t seen = 0;
#pragma omp simd simdlen(64) reduction(| : seen)
  for (std::size_t i = 0; i < bytes.size(); ++i) seen |= static_cast<std::uint8_t>(bytes[i]);
  return seen;
}

template void move_bytes(std::span<float>, const float*, float*, float*);
template void move_bytes(std::span<double>, const double*, double*, double*);

}  // namespace peers
