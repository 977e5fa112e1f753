#include <descent/descent.hpp>

int main() {
  const Eigen::Vector2d target(1, -2);
  const auto bowl = [&](const Eigen::Vector2d& x, Eigen::Vector2d& g) {
    g = 2 * (x - target);
    return (x - target).squaredNorm();
  };
  descent::Adam<Eigen::Vector2d> adam({.learning_rate = 0.1});
  const auto result = descent::minimize(adam, bowl, Eigen::Vector2d::Zero());
  return result.converged() && result.x.isApprox(target, 1e-5) ? 0 : 1;
}
