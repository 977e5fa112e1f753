// The linker mixes these instantiations with those of the .cu file.
#include <descent/optimizers.hpp>

void step(descent::Adam<Eigen::VectorXf>& adam, Eigen::VectorXf& x, const Eigen::VectorXf& g) {
  adam.step(x, g);
}
