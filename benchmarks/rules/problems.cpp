#include "rules/problems.hpp"

#include <cmath>
#include <descent/optimizers.hpp>
#include <memory>
#include <numbers>
#include <numeric>
#include <random>
#include <utility>

#include "fashion_mnist/network.hpp"

namespace bench {
namespace {

using descent::Batch;
using Eigen::ArrayXXf;
using Eigen::Index;
using Eigen::MatrixXf;
using Eigen::VectorXf;
using Loss = decltype(Problem::loss);

// Of the drawn samples, the first are for training and the others are held out.
constexpr Index training_count = 16'000;
constexpr Index drawn_count = 20'000;

std::mt19937 engine;

MatrixXf normal(Index rows, Index cols) {
  std::normal_distribution<float> draw;
  return MatrixXf::NullaryExpr(rows, cols, [&] { return draw(engine); });
}

/// From 0 to 1.
ArrayXXf uniform(Index rows, Index cols) {
  return normal(rows, cols).unaryExpr([](float z) {
    return std::erfc(z / std::numbers::sqrt2_v<float>) / 2;
  });
}

Problem drawn(std::string name, VectorXf start, int epochs, const Loss& loss) {
  const auto held_out_loss = [loss](const VectorXf& x) {
    std::vector<Index> samples(drawn_count - training_count);
    std::iota(samples.begin(), samples.end(), training_count);
    VectorXf g = VectorXf::Zero(x.size());
    return double{loss(x, samples, g)};
  };
  return {std::move(name), std::move(start), training_count, 64, epochs, loss, held_out_loss};
}

Problem fashion(std::string name, std::vector<Index> widths, Index count, int epochs) {
  const std::string folder = "/usr/share/datasets/fashion-mnist";
  static const auto training = fashion_mnist::load(folder, "train");
  static const auto test = fashion_mnist::load(folder, "t10k");
  const auto network = std::make_shared<fashion_mnist::Network>(std::move(widths), 0.0F);
  return {std::move(name),
          network->initial_weights(1),
          count,
          128,
          epochs,
          [=](const VectorXf& x, const Batch& batch, VectorXf& g) {
            return network->loss(x, training, batch, g);
          },
          [=](const VectorXf& x) { return 100 * (1 - network->accuracy(x, test)); },
          true};
}

/// Correlated features, whose scales span a factor of 30.
MatrixXf features(Index count) {
  const MatrixXf mixing =
      MatrixXf::Identity(count, count) + (normal(count, count) / std::sqrt(2 * count));
  const VectorXf scales = VectorXf::LinSpaced(count, -2.4F, 1).array().exp();
  return scales.asDiagonal() * (mixing * normal(count, drawn_count));
}

/// Logistic regression, or else least squares.
Problem linear_model(std::string name, Index count, bool logistic) {
  const MatrixXf inputs = features(count);
  VectorXf targets = (inputs.transpose() * normal(count, 1) / 3) + normal(drawn_count, 1);
  if (logistic) targets = targets.cwiseSign();
  return drawn(
      std::move(name), VectorXf::Zero(count), 5,
      [=](const VectorXf& x, const Batch& batch, VectorXf& g) {
        const auto size = static_cast<float>(batch.size());
        float sum = 0;
        for (const Index i : batch) {
          const float score = inputs.col(i).dot(x);
          const float margin = targets[i] * score;
          const float error = score - targets[i];
          sum += logistic ? std::log1p(std::exp(-std::abs(margin))) - std::min(margin, 0.0F)
                          : error * error / 2;
          g += (logistic ? -targets[i] / (1 + std::exp(margin)) : error) / size * inputs.col(i);
        }
        return sum / size;
      });
}

/// One hidden layer of tanh, and the squared error.
Problem tanh_network(std::string name, const MatrixXf& inputs, const MatrixXf& targets,
                     Index width) {
  descent::Layout layout;
  const auto first = layout.add("first", width, inputs.rows());
  const auto first_bias = layout.add("first bias", width);
  const auto second = layout.add("second", targets.rows(), width);
  const auto second_bias = layout.add("second bias", targets.rows());
  VectorXf start = VectorXf::Zero(layout.size());
  for (const auto& block : {first, second})
    block(start) = normal(block.rows, block.cols) / std::sqrt(block.cols);
  return drawn(std::move(name), start, 20, [=](const VectorXf& x, const Batch& batch, VectorXf& g) {
    const auto size = static_cast<float>(batch.size());
    const std::vector<Index> columns(batch.begin(), batch.end());
    const MatrixXf in = inputs(Eigen::seqN(0, inputs.rows()), columns);
    const MatrixXf hidden = ((first(x) * in).colwise() + first_bias.vector(x)).array().tanh();
    const MatrixXf error = ((second(x) * hidden).colwise() + second_bias.vector(x)) -
                           targets(Eigen::seqN(0, targets.rows()), columns);
    const MatrixXf back = (second(x).transpose() * error).array() * (1 - hidden.array().square());
    second(g) = error * hidden.transpose() / size;
    second_bias.vector(g) = error.rowwise().mean();
    first(g) = back * in.transpose() / size;
    first_bias.vector(g) = back.rowwise().mean();
    return error.squaredNorm() / (2 * size);
  });
}

/// The first test function of Friedman (1991), with unit noise, over 5.
Problem friedman() {
  const ArrayXXf u = uniform(10, drawn_count);
  const ArrayXXf y = (10 * (std::numbers::pi_v<float> * u.row(0) * u.row(1)).sin()) +
                     (20 * (u.row(2) - 0.5F).square()) + (10 * u.row(3)) + (5 * u.row(4)) +
                     normal(1, drawn_count).array();
  return tanh_network("tanh network, regression", 2 * u - 1, (y - 14) / 5, 32);
}

Problem autoencoder() {
  const MatrixXf data = (normal(24, 5) * normal(5, drawn_count) / 2).array().sin().matrix() +
                        (normal(24, drawn_count) / 10);
  return tanh_network("autoencoder", data, data, 8);
}

/// Noisy entries of a square matrix of low rank.
Problem factorization(std::string name, Index side, Index rank, float noise) {
  const MatrixXf truth = normal(rank, 2 * side) / std::pow(rank, 0.25);
  const Eigen::ArrayXXi places =
      (uniform(2, drawn_count) * (static_cast<float>(side) - 0.01F)).cast<int>();
  VectorXf values = noise * normal(drawn_count, 1);
  for (Index i = 0; i < drawn_count; ++i)
    values[i] += truth.col(places(0, i)).dot(truth.col(side + places(1, i)));
  const descent::Block factors{"factors", 0, rank, 2 * side};
  return drawn(std::move(name), normal(factors.size(), 1) / 10, 20,
               [=](const VectorXf& x, const Batch& batch, VectorXf& g) {
                 const auto size = static_cast<float>(batch.size());
                 const auto at = factors(x);
                 auto slope = factors(g);
                 float sum = 0;
                 for (const Index i : batch) {
                   const Index row = places(0, i);
                   const Index column = side + places(1, i);
                   const float error = at.col(row).dot(at.col(column)) - values[i];
                   slope.col(row) += error / size * at.col(column);
                   slope.col(column) += error / size * at.col(row);
                   sum += error * error / 2;
                 }
                 return sum / size;
               });
}

}  // namespace

Problem fashion_network() { return fashion("Fashion-MNIST, 784-256-10", {256}, 60'000, 5); }

std::vector<Problem> reported_problems() {
  engine.seed(1);
  return {linear_model("logistic regression", 100, true), friedman(),
          factorization("matrix factorization", 200, 5, 0.3F)};
}

std::vector<Problem> tuning_problems() {
  engine.seed(2);
  return {linear_model("least squares", 40, false), autoencoder(),
          fashion("softmax on 10,000 images", {}, 10'000, 5),
          fashion("784-32-32-10 on 10,000 images", {32, 32}, 10'000, 5)};
}

}  // namespace bench
