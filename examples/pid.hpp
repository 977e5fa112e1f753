// A PID controller on a simulated plant whose sensor is noisy.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <functional>

namespace pid {

inline constexpr double duration = 20;
inline constexpr double dt = 0.02;
inline constexpr double sensor_noise = 0.02;  // its standard deviation

/// Follows a step of the set point from 0 to 1, with gains (P, I, D), and returns the integral of
/// the squared error plus a price on moving the actuator. The plant is three lags of 1 s in series.
inline double simulate(const Eigen::Vector3d& gains, const std::function<double()>& noise,
                       const std::function<void(double time, double output)>& record = {}) {
  constexpr double filter_time = 0.2;
  constexpr double actuator_limit = 5;
  Eigen::Array3d lags = Eigen::Array3d::Zero();
  double integral = 0;
  double filtered = 0;
  double cost = 0;
  for (int step = 0; step * dt < duration; ++step) {
    const double measured = lags[2] + noise();
    const double rate = (measured - filtered) / filter_time;
    filtered += dt * rate;
    integral += dt * (1 - measured);
    const double command = gains.dot(Eigen::Vector3d(1 - measured, integral, -rate));
    const double input = std::clamp(command, -actuator_limit, actuator_limit);
    lags += dt * (Eigen::Array3d(input, lags[0], lags[1]) - lags);

    const double error = 1 - lags[2];
    cost += dt * ((error * error) + (0.02 * (input - 1) * (input - 1)));
    if (record) record(step * dt, lags[2]);
  }
  return cost;
}

}  // namespace pid
