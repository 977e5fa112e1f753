#include "peers/peers.hpp"

namespace peers {

template <std::floating_point T>
void move_bytes(std::span<T> x, const T* g, T* m, T* v) {
#pragma omp simd
  for (std::size_t i = 0; i < x.size(); ++i) {
    x[i] -= g[i];
    m[i] += g[i];
    v[i] += g[i];
  }
}

template void move_bytes(std::span<float>, const float*, float*, float*);
template void move_bytes(std::span<double>, const double*, double*, double*);

}  // namespace peers
