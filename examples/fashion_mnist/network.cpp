#include "fashion_mnist/network.hpp"

#include <algorithm>
#include <cmath>
#include <descent/derivatives/logistic.hpp>
#include <random>
#include <string>

namespace fashion_mnist {

using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;

Network::Network(std::vector<Index> hidden_widths, float dropout) : dropout_(dropout) {
  hidden_widths.push_back(class_count);
  Index inputs = pixel_count;
  for (const Index outputs : hidden_widths) {
    const std::string number = std::to_string(layers_.size());
    layers_.push_back({.weights = layout_.add("weights" + number, inputs, outputs),
                       .bias = layout_.add("bias" + number, outputs)});
    inputs = outputs;
  }
}

VectorXf Network::initial_weights(std::uint64_t seed) const {
  std::mt19937_64 random(seed);
  VectorXf x(layout_.size());
  for (const Layer& layer : layers_) {
    const float limit = 1 / std::sqrt(static_cast<float>(layer.weights.rows));
    std::uniform_real_distribution<float> uniform(-limit, limit);
    for (Index i = layer.weights.offset; i < layer.bias.end(); ++i) x[i] = uniform(random);
  }
  return x;
}

float Network::loss(const VectorXf& x, const Images& images, const descent::Batch& batch,
                    VectorXf& g) {
  pixels_.resize(pixel_count, std::ssize(batch));
  for (Index j = 0; const Index sample : batch) pixels_.col(j++) = images.pixels.col(sample);
  const MatrixXf& scores = forward(x, batch.seed);

  // The gradient of the cross-entropy by the scores is their softmax, less 1 at the label.
  MatrixXf& delta = layers_.back().delta;
  delta = scores;
  float sum = 0;
  for (Index j = 0; const Index sample : batch) {
    const float log_total = descent::log_sum_exp(scores.col(j));
    sum += log_total - scores(images.label(sample), j);
    delta.col(j++).array() -= log_total;
  }
  const float share = 1 / static_cast<float>(batch.size());
  delta = share * delta.array().exp();
  for (Index j = 0; const Index sample : batch) delta(images.label(sample), j++) -= share;
  backward(x, g);
  return share * sum;
}

double Network::accuracy(const VectorXf& x, const Images& images) {
  constexpr Index chunk = 250;
  double right = 0;
  for (Index first = 0; first < images.size(); first += chunk) {
    pixels_ = images.pixels.middleCols(first, std::min(chunk, images.size() - first));
    const MatrixXf& scores = forward(x);
    for (Index j = 0; j < scores.cols(); ++j) {
      Index guess = 0;
      scores.col(j).maxCoeff(&guess);
      if (guess == images.label(first + j)) ++right;
    }
  }
  return right / static_cast<double>(images.size());
}

const MatrixXf& Network::forward(const VectorXf& x, std::optional<std::uint64_t> seed) {
  input_ = pixels_.cast<float>() * (1.0F / 255);
  for (std::size_t i = 0; i < layers_.size(); ++i) {
    auto& [weights, bias, output, delta] = layers_[i];
    output.noalias() = weights(x).transpose() * input_of(i);
    output.colwise() += bias.vector(x);
    if (i + 1 == layers_.size()) break;
    output = output.cwiseMax(0.0F);
    if (seed && dropout_ > 0) drop_units(output, *seed + i);
  }
  return layers_.back().output;
}

// The mask follows from the batch's seed alone, so a resumed run drops the same units.
void Network::drop_units(MatrixXf& output, std::uint64_t seed) const {
  std::mt19937 random(static_cast<std::uint32_t>(seed));
  const auto threshold = static_cast<std::uint32_t>(dropout_ * 0x1p32);
  const float scale = 1 / (1 - dropout_);
  for (float& unit : output.reshaped()) unit *= static_cast<float>(random() >= threshold) * scale;
}

void Network::backward(const VectorXf& x, VectorXf& g) {
  for (std::size_t i = layers_.size(); i-- > 0;) {
    const auto& [weights, bias, output, delta] = layers_[i];
    weights(g).noalias() = input_of(i) * delta.transpose();
    bias.vector(g) = delta.rowwise().sum();
    if (i == 0) break;
    Layer& below = layers_[i - 1];
    below.delta.noalias() = weights(x) * delta;
    below.delta.array() *= (below.output.array() > 0).cast<float>() / (1 - dropout_);
  }
}

const MatrixXf& Network::input_of(std::size_t layer) const {
  return layer == 0 ? input_ : layers_[layer - 1].output;
}

}  // namespace fashion_mnist
