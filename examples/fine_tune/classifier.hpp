// A PyTorch classifier of Linear layers with a ReLU between them, on one flat vector of weights.
#pragma once

#include <Eigen/Core>
#include <descent/core/layout.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "fine_tune/safetensors.hpp"

namespace fine_tune {

struct Samples {
  Eigen::MatrixXf inputs;  ///< one sample in each column
  std::vector<Eigen::Index> labels;
};

class Classifier {
 public:
  /// `layers` are the names in the state_dict, first to last and without ".weight". If there are
  /// none, the layers must be numbered, as 0, 2, 4 or fc1, fc2.
  explicit Classifier(const safetensors::File& model, std::vector<std::string> layers = {});

  /// Each block has the name and the shape of its tensor.
  [[nodiscard]] const descent::Layout& layout() const { return layout_; }

  [[nodiscard]] Eigen::VectorXf weights_in(const safetensors::File& model) const;
  void put_weights(const Eigen::VectorXf& x, safetensors::File& model) const;

  /// From the tensors "inputs", with a row for each sample, and "labels".
  [[nodiscard]] Samples samples_in(const safetensors::File& data) const;

  /// A state_dict names neither the activation nor the order of the layers. So this throws unless x
  /// gives the tensor "logits", which PyTorch computed from the "inputs".
  void require_same_logits(const Eigen::VectorXf& x, const safetensors::File& data) const;

  /// One column for each sample.
  [[nodiscard]] Eigen::MatrixXf logits(const Eigen::VectorXf& x, Eigen::MatrixXf inputs) const;

  /// The mean cross-entropy of a batch.
  float loss(const Eigen::VectorXf& x, const Samples& samples, std::span<const Eigen::Index> batch,
             Eigen::VectorXf& g) const;

 private:
  struct Layer {
    descent::Block weight;
    std::optional<descent::Block> bias{};
  };

  /// The input of each layer, and then the logits.
  [[nodiscard]] std::vector<Eigen::MatrixXf> forward(const Eigen::VectorXf& x,
                                                     Eigen::MatrixXf inputs) const;

  descent::Layout layout_;
  std::vector<Layer> layers_;
};

}  // namespace fine_tune
