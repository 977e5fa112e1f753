// Every operation of a step is rounded by itself, on any processor. This does without Catch2, so
// that it is quick to build for each one.

#include <cmath>
#include <cstdio>
#include <descent/optimizers.hpp>
#include <string>

#include "../support/numbers.hpp"

namespace {

template <class T>
T rounded(T value) {
  const volatile T stored = value;
  return stored;
}

// The steps of Momentum, and those of AdaGrad, which add a root and a quotient.
template <class V>
int wrong_entries(Eigen::Index size) {
  using T = typename V::Scalar;
  support::Random random;
  descent::Momentum<V> momentum({.learning_rate = 0.3, .momentum = 0.9});
  descent::AdaGrad<V> adagrad({.learning_rate = 1, .epsilon = 0.25});
  V x = random.filled<V>(size);
  V y = x;
  V velocity = V::Zero(size);
  V squares = V::Zero(size);
  int wrong = 0;
  for (int step = 0; step < 50; ++step) {
    const V g = random.filled<V>(size);
    const V old_x = x;
    const V old_y = y;
    momentum.step(x, g);
    adagrad.step(y, g);
    for (Eigen::Index i = 0; i < size; ++i) {
      velocity[i] = rounded(T(0.9) * velocity[i]) + g[i];
      wrong += x[i] != rounded(old_x[i] - rounded(T(0.3) * velocity[i]));
      squares[i] += rounded(g[i] * g[i]);
      const T divisor = rounded(rounded(std::sqrt(squares[i])) + T(0.25));
      wrong += y[i] != rounded(old_y[i] - rounded(g[i] / divisor));
    }
  }
  return wrong;
}

}  // namespace

int main() {
  int failures = 0;
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
    const int wrong = wrong_entries<Eigen::VectorXf>(37) + wrong_entries<Eigen::VectorXd>(37) +
                      wrong_entries<Eigen::Vector2f>(2) + wrong_entries<Eigen::Vector2d>(2);
    std::printf("%s: %d entries differ\n", std::string(to_string(set)).c_str(), wrong);
    failures += wrong;
  }
  return failures == 0 ? 0 : 1;
}
