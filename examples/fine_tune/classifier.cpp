#include "fine_tune/classifier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace fine_tune {
namespace {

using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;
using safetensors::File;
using safetensors::Tensor;

const Tensor& tensor_in(const File& file, const std::string& name, std::size_t dimensions) {
  const auto found = file.tensors.find(name);
  if (found == file.tensors.end()) {
    throw std::runtime_error(fmt::format("there is no tensor \"{}\"", name));
  }
  const Tensor& tensor = found->second;
  if (tensor.shape.size() != dimensions) {
    throw std::runtime_error(fmt::format("\"{}\" has {} dimensions, but must have {}", name,
                                         tensor.shape.size(), dimensions));
  }
  if (tensor.bytes.empty()) throw std::runtime_error(fmt::format("\"{}\" is empty", name));
  return tensor;
}

VectorXf finite_values(const File& file, const std::string& name) {
  VectorXf values = file.tensors.at(name).values();
  if (!values.allFinite()) {
    throw std::runtime_error(fmt::format("\"{}\" holds NaN, or a number too large for it", name));
  }
  return values;
}

/// A model that is one Linear layer has no name for it.
std::string tensor_name(const std::string& layer, const char* kind) {
  return layer.empty() ? kind : layer + '.' + kind;
}

/// The file does not keep the order of the layers, so it must follow from their names.
std::vector<std::string> numbered_layers(const File& model) {
  if (model.tensors.contains("weight")) return {""};
  constexpr std::string_view suffix = ".weight";
  std::vector<std::string> layers;
  for (const auto& [name, tensor] : model.tensors) {
    if (name.ends_with(suffix)) layers.push_back(name.substr(0, name.size() - suffix.size()));
  }
  const auto stem = [](const std::string& name) {
    return name.substr(0, name.find_last_not_of("0123456789") + 1);
  };
  for (const std::string& layer : layers) {
    if (stem(layer) == stem(layers.front())) continue;
    throw std::runtime_error(
        fmt::format(R"(the order of "{}" and "{}" is unknown; list all layers with --layers)",
                    layers.front(), layer));
  }
  std::sort(layers.begin(), layers.end(), [](const std::string& a, const std::string& b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
  });
  return layers;
}

}  // namespace

Classifier::Classifier(const File& model, std::vector<std::string> layers) {
  if (layers.empty()) layers = numbered_layers(model);
  if (layers.empty()) throw std::runtime_error("the model has no tensor named LAYER.weight");
  for (const std::string& name : layers) {
    const std::string weight = tensor_name(name, "weight");
    const std::string bias = tensor_name(name, "bias");
    const auto& shape = tensor_in(model, weight, 2).shape;
    if (!layers_.empty() && layers_.back().weight.rows != shape[1]) {
      throw std::runtime_error(
          fmt::format(R"(layer "{}" has {} inputs, but the one before gives {})", name, shape[1],
                      layers_.back().weight.rows));
    }
    layers_.push_back({layout_.add(weight, shape[0], shape[1])});
    if (!model.tensors.contains(bias)) continue;
    if (tensor_in(model, bias, 1).shape[0] != shape[0]) {
      throw std::runtime_error(fmt::format("\"{}\" must have {} entries", bias, shape[0]));
    }
    layers_.back().bias = layout_.add(bias, shape[0]);
  }
  for (const auto& entry : model.tensors) {
    const auto is_this = [&](const descent::Block& block) { return block.name == entry.first; };
    if (std::none_of(layout_.blocks().begin(), layout_.blocks().end(), is_this) ||
        entry.second.dtype.find('F') == std::string::npos) {
      throw std::runtime_error(fmt::format(
          "\"{}\" is no floating-point weight or bias of one of the Linear layers", entry.first));
    }
  }
}

// PyTorch stores a matrix row by row, and a block lies column by column.
VectorXf Classifier::weights_in(const File& model) const {
  VectorXf x(layout_.size());
  for (const descent::Block& block : layout_.blocks()) {
    block(x) = finite_values(model, block.name).reshaped<Eigen::RowMajor>(block.rows, block.cols);
  }
  return x;
}

void Classifier::put_weights(const VectorXf& x, File& model) const {
  for (const descent::Block& block : layout_.blocks()) {
    model.tensors.at(block.name).set_values(block(x).reshaped<Eigen::RowMajor>());
  }
}

Samples Classifier::samples_in(const File& data) const {
  const auto& shape = tensor_in(data, "inputs", 2).shape;
  const Index features = layers_.front().weight.cols;
  const Index count = tensor_in(data, "labels", 1).shape[0];
  if (shape[0] != count || shape[1] != features) {
    throw std::runtime_error(
        fmt::format(R"("inputs" is {} x {}, but there are {} labels and the model has {} inputs)",
                    shape[0], shape[1], count, features));
  }
  Samples samples{finite_values(data, "inputs").reshaped(features, count), {}};
  const Index classes = layers_.back().weight.rows;
  for (const float label : finite_values(data, "labels")) {
    if (label < 0 || label >= static_cast<float>(classes) || label != std::floor(label)) {
      throw std::runtime_error(fmt::format("label {} is {}, but the classes are 0 to {}",
                                           samples.labels.size(), label, classes - 1));
    }
    samples.labels.push_back(static_cast<Index>(label));
  }
  return samples;
}

void Classifier::require_same_logits(const VectorXf& x, const File& data) const {
  if (!data.tensors.contains("logits")) {
    throw std::runtime_error(
        R"(the data needs "logits", from model.float().eval()(inputs), to check the model)");
  }
  const MatrixXf ours = logits(x, samples_in(data).inputs);
  const Tensor& tensor = tensor_in(data, "logits", 2);
  if (tensor.shape[0] != ours.cols() || tensor.shape[1] != ours.rows()) {
    throw std::runtime_error(fmt::format(R"("logits" must be {} x {})", ours.cols(), ours.rows()));
  }
  const VectorXf theirs = finite_values(data, "logits");
  const float difference = (ours.reshaped() - theirs).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
  const float half_the_digits = std::sqrt(Eigen::NumTraits<float>::epsilon());
  if (difference <= half_the_digits * theirs.cwiseAbs().maxCoeff()) return;
  throw std::runtime_error(fmt::format(
      R"(these layers with a ReLU between them give other "logits", by up to {:.2g}. So the model )"
      "has another activation or order of layers, or the logits are from other weights or were "
      "not taken from model.float().eval()",
      difference));
}

std::vector<MatrixXf> Classifier::forward(const VectorXf& x, MatrixXf inputs) const {
  std::vector<MatrixXf> values;
  values.push_back(std::move(inputs));
  for (const Layer& layer : layers_) {
    MatrixXf outputs = layer.weight(x) * values.back();
    if (layer.bias) outputs.colwise() += layer.bias->vector(x);
    if (&layer != &layers_.back()) outputs = outputs.cwiseMax(0.0F);
    values.push_back(std::move(outputs));
  }
  return values;
}

MatrixXf Classifier::logits(const VectorXf& x, MatrixXf inputs) const {
  return forward(x, std::move(inputs)).back();
}

float Classifier::loss(const VectorXf& x, const Samples& samples, std::span<const Index> batch,
                       VectorXf& g) const {
  const auto size = static_cast<float>(batch.size());
  MatrixXf inputs(samples.inputs.rows(), std::ssize(batch));
  for (Index k = 0; const Index sample : batch) inputs.col(k++) = samples.inputs.col(sample);
  const std::vector<MatrixXf> values = forward(x, std::move(inputs));

  double sum = 0;
  MatrixXf delta = values.back();  // becomes the gradient for each layer's outputs in turn
  for (Index k = 0; const Index sample : batch) {
    const Index label = samples.labels[static_cast<std::size_t>(sample)];
    auto column = delta.col(k++).array();
    column -= column.maxCoeff();
    const float log_total = std::log(column.exp().sum());
    sum += log_total - column[label];
    column = (column - log_total).exp() / size;
    column[label] -= 1 / size;
  }
  for (std::size_t k = layers_.size(); k-- > 0;) {
    const auto& [weight, bias] = layers_[k];
    weight(g).noalias() = delta * values[k].transpose();
    if (bias) bias->vector(g) = delta.rowwise().sum();
    if (k > 0) delta = (values[k].array() > 0).select(weight(x).transpose() * delta, 0.0F).eval();
  }
  return static_cast<float>(sum) / size;
}

}  // namespace fine_tune
