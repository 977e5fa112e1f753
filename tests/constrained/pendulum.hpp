// The problem that a predictive controller of an inverted pendulum solves in each period.
#pragma once

#include <algorithm>
#include <cmath>

namespace pendulum {

inline constexpr double gravity = 4;
inline constexpr double most_speed = 1.2;
inline constexpr double most_torque = 5;

struct State {
  double angle = 1;
  double speed = 0;
};

/// θ'' = 4 sin θ + u over 2 s, by the semi-implicit Euler method. Step k has the variables u, θ and
/// θ' from 3k on, and the constraints on θ and θ' from 2k on.
struct Horizon {
  int steps;
  State now{};

  [[nodiscard]] double h() const { return 2.0 / steps; }

  /// The cost is the sum of weight(j) x[j]².
  [[nodiscard]] double weight(int j) const {
    return h() * (j % 3 == 0 ? 0.1 : j % 3 == 1 ? 10 : 1);
  }
  /// |x[j]| is at most this.
  static double bound(int j) {
    return j % 3 == 0 ? most_torque : j % 3 == 1 ? HUGE_VAL : most_speed;
  }

  template <class T>
  T cost(const T* x) const {
    T sum = 0;
    for (int j = 0; j < 3 * steps; ++j) sum += weight(j) * x[j] * x[j];
    return sum;
  }
  void gradient(const double* x, double* g) const {
    for (int j = 0; j < 3 * steps; ++j) g[j] = 2 * weight(j) * x[j];
  }

  template <class T>
  void defects(const T* x, T* c) const {
    using std::sin;
    T angle = now.angle;
    T speed = now.speed;
    for (int k = 0; k < steps; ++k, x += 3, c += 2) {
      c[0] = x[1] - angle - (h() * x[2]);
      c[1] = x[2] - speed - (h() * ((gravity * sin(angle)) + x[0]));
      angle = x[1];
      speed = x[2];
    }
  }

  /// Calls `set(row, column, slope)` for each entry of their Jacobian, row by row.
  void jacobian(const double* x, const auto& set) const {
    for (int i = 0, j = 0; j < 3 * steps; i += 2, j += 3) {
      if (j > 0) set(i, j - 2, -1.0);
      set(i, j + 1, 1.0);
      set(i, j + 2, -h());
      if (j > 0) set(i + 1, j - 2, -h() * gravity * std::cos(x[j - 2]));
      if (j > 0) set(i + 1, j - 1, -1.0);
      set(i + 1, j, -h());
      set(i + 1, j + 2, 1.0);
    }
  }
  [[nodiscard]] int jacobian_size() const { return (7 * steps) - 3; }
};

/// Drops the first period, a twentieth of the horizon, from a plan or its multipliers. The last
/// period stays as it is.
inline void shift(double* first, double* last) {
  std::copy(first + ((last - first) / 20), last, first);
}

}  // namespace pendulum
