// Models that are written with Eigen's matrices, with C entry points for against_pytorch.py.
#include <Eigen/Cholesky>
#include <array>
#include <ctime>
#include <descent/core/layout.hpp>
#include <descent/derivatives.hpp>
#include <descent/rules/adam.hpp>

namespace {

using Eigen::Index;
using Eigen::MatrixX;

template <class Work>
double seconds_each(int repeats, const Work& work) {
  const std::clock_t start = std::clock();
  for (int k = 0; k < repeats; ++k) work();
  return static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / repeats;
}

/// The negative log likelihood of a Gaussian process on three inputs. The parameters are the
/// logarithms of three inverse squared lengths, of the variance and of the noise.
struct GaussianProcess {
  std::array<Eigen::ArrayXXd, 3> squared_distances;
  Eigen::VectorXd y;

  template <class T, int Size>
  T operator()(const Eigen::Vector<T, Size>& p) const {
    const auto& [d0, d1, d2] = squared_distances;
    const Eigen::Array<T, Size, 1> scales = p.array().exp();
    MatrixX<T> k = scales[3] * (-scales[0] * d0 - scales[1] * d1 - scales[2] * d2).exp();
    k.diagonal().array() += scales[4];
    const Eigen::LLT<MatrixX<T>> llt(k);
    return y.dot(llt.solve(y)) / 2 + llt.matrixLLT().diagonal().array().log().sum();
  }
};

/// The mean cross-entropy of a ReLU network of 784, 256 and 10 units.
struct Network {
  Eigen::MatrixXf images;
  Eigen::VectorXi labels;
  descent::Layout layout{};
  descent::Block w1 = layout.add("w1", 256, 784);
  descent::Block b1 = layout.add("b1", 256);
  descent::Block w2 = layout.add("w2", 10, 256);
  descent::Block b2 = layout.add("b2", 10);

  template <class T>
  T operator()(const Eigen::VectorX<T>& x) const {
    const MatrixX<T> hidden = ((w1(x) * images).colwise() + b1.vector(x)).cwiseMax(0);
    const MatrixX<T> scores = (w2(x) * hidden).colwise() + b2.vector(x);
    T sum = 0;
    for (Index j = 0; j < scores.cols(); ++j) {
      sum += descent::log_sum_exp(scores.col(j)) - scores(labels[j], j);
    }
    return sum / scores.cols();
  }
};

}  // namespace

/// Writes the gradient at p in both modes, and the CPU seconds of a value, of a gradient, and of
/// one in the forward mode that a fixed size takes.
extern "C" void time_gaussian_process(int size, int repeats, const double* distances,
                                      const double* y, const double* p, double* g,
                                      double* seconds) {
  GaussianProcess process{{}, Eigen::VectorXd::Map(y, size)};
  for (Eigen::ArrayXXd& d : process.squared_distances) {
    d = Eigen::ArrayXXd::Map(distances, size, size);
    distances += d.size();
  }
  const auto objective = descent::autodiff(process);
  const Eigen::VectorXd at = Eigen::VectorXd::Map(p, 5);
  Eigen::VectorXd gradient;
  objective(at, gradient);
  Eigen::VectorXd::Map(g, 5) = gradient;
  volatile double sink = process(at);
  seconds[0] = seconds_each(repeats, [&] { sink = process(at); });
  seconds[1] = seconds_each(repeats, [&] { sink = objective(at, gradient); });
  const Eigen::Vector<double, 5> fixed = at;
  Eigen::Vector<double, 5> forward;
  seconds[2] = seconds_each(repeats, [&] { sink = objective(fixed, forward); });
  Eigen::VectorXd::Map(g + 5, 5) = forward;
}

/// Writes the gradient at x, and the CPU seconds of a gradient and of a step of Adam with it.
extern "C" void time_network(int batch, int repeats, float rate, const float* images,
                             const int* labels, const float* x, float* g, double* seconds) {
  const Network network{Eigen::MatrixXf::Map(images, 784, batch),
                        Eigen::VectorXi::Map(labels, batch)};
  const auto objective = descent::autodiff(network);
  Eigen::VectorXf at = Eigen::VectorXf::Map(x, network.layout.size());
  Eigen::VectorXf gradient;
  descent::Adam<Eigen::VectorXf> adam({.learning_rate = rate});
  objective(at, gradient);
  Eigen::VectorXf::Map(g, gradient.size()) = gradient;
  adam.step(at, gradient);
  seconds[0] = seconds_each(repeats, [&] { objective(at, gradient); });
  seconds[1] = seconds_each(repeats, [&] { objective(at, gradient), adam.step(at, gradient); });
}
