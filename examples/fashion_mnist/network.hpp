#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <descent/optimizers.hpp>
#include <descent/train.hpp>
#include <optional>
#include <vector>

#include "fashion_mnist/data.hpp"

namespace fashion_mnist {

// Dense layers with ReLU between them and softmax at the end. With no hidden layer it is softmax
// regression. The weights are not kept here: they are one flat vector x, which a Layout divides.
class Network {
 public:
  // In training, each hidden unit is dropped with probability `dropout`.
  Network(std::vector<Eigen::Index> hidden_widths, float dropout);

  // Uniform within 1 / sqrt(inputs), as in PyTorch.
  [[nodiscard]] Eigen::VectorXf initial_weights(std::uint64_t seed) const;

  // The mean cross-entropy over the batch. Its gradient goes into g.
  float loss(const Eigen::VectorXf& x, const Images& images, const descent::Batch& batch,
             Eigen::VectorXf& g);

  // The share of the images that get their own label, from 0 to 1.
  double accuracy(const Eigen::VectorXf& x, const Images& images);

 private:
  // Matrices hold one sample a column, and are kept so that their memory is used again.
  struct Layer {
    descent::Block weights;  // inputs by outputs
    descent::Block bias;
    Eigen::MatrixXf output{};
    Eigen::MatrixXf delta{};  // the loss's gradient by the output, before its ReLU
  };

  // Units are dropped only if there is a seed.
  const Eigen::MatrixXf& forward(const Eigen::VectorXf& x, std::optional<std::uint64_t> seed = {});
  void drop_units(Eigen::MatrixXf& output, std::uint64_t seed) const;
  void backward(const Eigen::VectorXf& x, Eigen::VectorXf& g);
  [[nodiscard]] const Eigen::MatrixXf& input_of(std::size_t layer) const;

  float dropout_;
  descent::Layout layout_;
  std::vector<Layer> layers_;
  Pixels pixels_;
  Eigen::MatrixXf input_;
};

}  // namespace fashion_mnist
