// Our side of sparse_logistic.py, which loads it as a library.

#include <cmath>
#include <cstdint>
#include <descent/optimizers.hpp>
#include <descent/train.hpp>
#include <string_view>

namespace {

using Eigen::Index;
using Eigen::VectorXd;

/// Documents as compressed rows, with labels of -1 and 1.
struct Corpus {
  std::int64_t documents;
  std::int64_t features;
  const std::int32_t* starts;
  const std::int32_t* indices;
  const double* values;
  const double* labels;
};

struct Settings {
  const char* rule;
  double rate;
  double l1;
  std::int64_t batch_size;
  std::int64_t epochs;
  bool anneals;
  bool sparse;
};

/// `add(index, value)` gets the terms of the gradient.
double logistic_loss(const Corpus corpus, const VectorXd& x, const descent::Batch& batch,
                     const auto& add) {
  const double share = 1 / static_cast<double>(batch.size());
  double sum = 0;
  for (const Index i : batch) {
    const Index begin = corpus.starts[i];
    const Index end = corpus.starts[i + 1];
    double score = 0;
    for (Index k = begin; k < end; ++k) score += corpus.values[k] * x.coeff(corpus.indices[k]);
    const double odds = std::exp(-corpus.labels[i] * score);
    sum += std::log(1 + odds);
    const double slope = -share * corpus.labels[i] * odds / (1 + odds);
    for (Index k = begin; k < end; ++k) add(corpus.indices[k], slope * corpus.values[k]);
  }
  return share * sum;
}

template <class O>
VectorXd fit(const Corpus& corpus, const Settings& settings) {
  descent::LearningRate rate = settings.rate;
  if (settings.anneals) {
    const auto steps = descent::updates_per_epoch(corpus.documents, settings.batch_size);
    rate = descent::schedule::linear(settings.rate, 0, settings.epochs * steps);
  }
  const auto train = [&](const auto& loss) {
    return descent::train(O({.learning_rate = rate}, {.l1 = settings.l1}), loss,
                          VectorXd::Zero(corpus.features), corpus.documents,
                          {.epochs = settings.epochs, .batch_size = settings.batch_size})
        .x;
  };
  if (settings.sparse) {
    return train(
        [&](const VectorXd& x, descent::Batch batch, descent::SparseGradient<VectorXd>& g) {
          return logistic_loss(corpus, x, batch, [&](Index i, double value) { g.add(i, value); });
        });
  }
  return train([&](const VectorXd& x, descent::Batch batch, VectorXd& g) {
    return logistic_loss(corpus, x, batch, [&](Index i, double value) { g.coeffRef(i) += value; });
  });
}

}  // namespace

extern "C" void fit_logistic(const Corpus* corpus, const Settings* settings, double* weights) {
  VectorXd::Map(weights, corpus->features) =
      std::string_view(settings->rule) == "AdaGrad"
          ? fit<descent::AdaGrad<VectorXd>>(*corpus, *settings)
          : fit<descent::GradientDescent<VectorXd>>(*corpus, *settings);
}
