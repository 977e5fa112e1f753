#include <algorithm>
#include <cstddef>
#include <random>

#include "race.hpp"

namespace fitting {
namespace {

/// Rows at a time, so that a Jacobian by rows is written within the cache.
constexpr std::ptrdiff_t tile = 64;

template <bool ByRows>
void write_jacobian(const Peaks& peaks, const double* p, double* __restrict jacobian) {
  const std::ptrdiff_t down = ByRows ? peaks.size : 1;
  const std::ptrdiff_t across = ByRows ? 1 : peaks.rows;
  const double* const t = peaks.t.data();
  for (std::ptrdiff_t first = 0; first < peaks.rows; first += ByRows ? tile : peaks.rows) {
    const auto end = ByRows ? std::min<std::ptrdiff_t>(first + tile, peaks.rows) : peaks.rows;
    for (std::ptrdiff_t j = 0; j + 2 < peaks.size; j += 3) {
      const double inverse = 1 / p[j + 2];
      for (std::ptrdiff_t i = first; i < end; ++i) {
        const double z = (t[i] - p[j + 1]) * inverse;
        const double shape = 1 / (1 + (z * z));
        const double slope = 2 * p[j] * inverse * z * shape * shape;
        jacobian[(i * down) + (j * across)] = shape;
        jacobian[(i * down) + ((j + 1) * across)] = slope;
        jacobian[(i * down) + ((j + 2) * across)] = slope * z;
      }
    }
    for (std::ptrdiff_t i = first; peaks.size % 3 == 1 && i < end; ++i) {
      jacobian[(i * down) + ((peaks.size - 1) * across)] = 1;
    }
  }
}

void write_residuals(const Peaks& peaks, const double* p, double* __restrict r) {
  const double* const t = peaks.t.data();
  const double* const y = peaks.y.data();
  const double background = peaks.size % 3 == 1 ? p[peaks.size - 1] : 0;
  for (int i = 0; i < peaks.rows; ++i) r[i] = background - y[i];
  for (int j = 0; j + 2 < peaks.size; j += 3) {
    const double inverse = 1 / p[j + 2];
    for (int i = 0; i < peaks.rows; ++i) {
      const double z = (t[i] - p[j + 1]) * inverse;
      r[i] += p[j] / (1 + (z * z));
    }
  }
}

}  // namespace

Peaks::Peaks(int parameters, int points) : size(parameters), rows(points) {
  std::mt19937 random(1);
  std::uniform_real_distribution<> within(-1, 1);
  std::normal_distribution<> noise(0, 0.02);
  const int count = size / 3;
  Numbers truth;
  for (int k = 0; k < count; ++k) {
    truth.insert(truth.end(), {2 + within(random), k + 0.5 + (0.1 * within(random)),
                               0.15 + (0.04 * within(random))});
    start.insert(start.end(), {2, k + 0.5, 0.15});
  }
  truth.resize(static_cast<std::size_t>(size), 0.5);
  start.resize(truth.size(), 0.3);
  for (int i = 0; i < rows; ++i) t.push_back(count * (i + 0.5) / rows);
  y.assign(t.size(), 0);
  Numbers exact = y;
  evaluate(truth.data(), exact.data(), nullptr);
  std::ranges::transform(exact, y.begin(), [&](double value) { return value + noise(random); });
}

void Peaks::evaluate(const double* p, double* r, double* jacobian, bool by_rows) const {
  if (r != nullptr) write_residuals(*this, p, r);
  if (jacobian == nullptr) return;
  by_rows ? write_jacobian<true>(*this, p, jacobian) : write_jacobian<false>(*this, p, jacobian);
}

}  // namespace fitting
