// A mistake, whose cause a device must print without a heap. MISTAKE chooses it.

#include <descent/optimizers.hpp>

int main() {
  const volatile double beta = MISTAKE == 1 ? 1.0000001 : 0.9;
  descent::Adam<Eigen::Vector4f> adam({.beta1 = beta});
  Eigen::Vector4f x(1, 2, 3, 4);
  adam.step(x, Eigen::Vector4f(0, 0, std::numeric_limits<float>::quiet_NaN(), 0));
}
