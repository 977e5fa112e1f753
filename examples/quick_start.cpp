#include <descent/descent.hpp>
#include <iostream>

int main() {
  // f(x) = |x - target|²: return the value, and write the gradient into g.
  const Eigen::Vector2d target(3, -1);
  auto f = [&](const Eigen::Vector2d& x, Eigen::Vector2d& g) {
    g = 2 * (x - target);
    return (x - target).squaredNorm();
  };

  descent::Adam<Eigen::Vector2d> adam({.learning_rate = 0.1});
  const auto result = descent::minimize(adam, f, Eigen::Vector2d(0, 0));
  std::cout << result << "\nx = " << result.x.transpose() << '\n';
}
