// The functions that the examples minimize. Each returns f and writes its gradient into g.
#pragma once

#include <Eigen/Core>
#include <cmath>
#include <numbers>

namespace functions {

inline double parabola(double x, double& g) {
  g = 2 * x;
  return x * x;
}

// x cos(pi x / 4): a shallow minimum near -1.10 and a deeper one near 4.36.
inline double wave(double x, double& g) {
  const double angle = std::numbers::pi * x / 4;
  g = std::cos(angle) - angle * std::sin(angle);
  return x * std::cos(angle);
}

// x² + 50 y²: fifty times as curved across as along.
inline double ravine(const Eigen::Vector2d& p, Eigen::Vector2d& g) {
  g << 2 * p.x(), 100 * p.y();
  return p.x() * p.x() + 50 * p.y() * p.y();
}

// x² - y²: flat at the origin, which is no minimum.
inline double saddle(const Eigen::Vector2d& p, Eigen::Vector2d& g) {
  g << 2 * p.x(), -2 * p.y();
  return p.x() * p.x() - p.y() * p.y();
}

// A curved valley that leads to 0 at (1, 1).
inline double rosenbrock(const Eigen::Vector2d& p, Eigen::Vector2d& g) {
  const double along = 1 - p.x();
  const double across = p.y() - p.x() * p.x();
  g << -2 * along - 400 * p.x() * across, 200 * across;
  return along * along + 100 * across * across;
}

// A plateau between steep walls, with 0 at (3, 0.5).
inline double beale(const Eigen::Vector2d& p, Eigen::Vector2d& g) {
  const double y = p.y();
  const Eigen::Vector3d slopes(y - 1, y * y - 1, y * y * y - 1);
  const Eigen::Vector3d residuals = Eigen::Vector3d(1.5, 2.25, 2.625) + p.x() * slopes;
  g << 2 * residuals.dot(slopes), 2 * p.x() * residuals.dot(Eigen::Vector3d(1, 2 * y, 3 * y * y));
  return residuals.squaredNorm();
}

// Four minima, all 0.
inline double himmelblau(const Eigen::Vector2d& p, Eigen::Vector2d& g) {
  const double a = p.x() * p.x() + p.y() - 11;
  const double b = p.x() + p.y() * p.y() - 7;
  g << 4 * a * p.x() + 2 * b, 2 * a + 4 * b * p.y();
  return a * a + b * b;
}

}  // namespace functions
