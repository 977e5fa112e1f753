#include <descent/optimizers.hpp>
#include <descent/train.hpp>

int main() {
  using Eigen::VectorXf;
  const auto loss = [](const VectorXf& x, const descent::Batch& batch,
                       descent::SparseGradient<VectorXf>& g) {
    g.add(batch[0], 1);
    return x[0];
  };
  descent::train(descent::Adam<VectorXf>(), loss, VectorXf::Zero(9), 9);
}
