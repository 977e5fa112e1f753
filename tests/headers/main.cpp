// Eigen fills new matrices with NaN here, so reading an entry that was never set spoils a run.

#include "all_headers.hpp"

template <class V>
bool converges() {
  const auto bowl = [](const V& x, V& g) { return (g += x).squaredNorm() / 2; };
  const V start = V::Ones(3);
  const descent::MinimizeOptions<V> options{.bounds = {-2, 2}};
  return minimize(descent::Adam<V>({.learning_rate = 0.1}), bowl, start, options).converged() &&
         minimize(descent::LBFGS<V>(), bowl, start, options).converged();
}

int main() { return converges<Eigen::VectorXd>() && converges<Eigen::Vector3d>() ? 0 : 1; }
