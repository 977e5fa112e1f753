#include <ensmallen.hpp>
#include <memory>

#include "peers/peers.hpp"

namespace peers {
namespace {

/// ensmallen has no step of its own, so this calls the update that its SGD loop calls.
template <class Update, std::floating_point T>
Work updating(const Update& settings, std::span<T> x, std::span<const T> g) {
  using Matrix = arma::Mat<T>;
  struct Run {
    Update update;
    Matrix parameters;
    Matrix gradient;
    typename Update::template Policy<Matrix, Matrix> policy{update, parameters.n_rows, 1};
  };
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): the const constructor would copy
  T* gradient = const_cast<T*>(g.data());
  const std::shared_ptr<Run> run(new Run{settings, Matrix(x.data(), x.size(), 1, false, true),
                                         Matrix(gradient, g.size(), 1, false, true)});
  return [run] { run->policy.Update(run->parameters, rate, run->gradient); };
}

// NOLINTBEGIN(readability-identifier-naming): ensmallen's names
struct Rosenbrock {
  static std::size_t NumFunctions() { return 1; }
  static void Shuffle() {}
  static double EvaluateWithGradient(const arma::mat& x, std::size_t /*first*/, arma::mat& g,
                                     std::size_t /*batch_size*/) {
    const double wall = x[1] - (x[0] * x[0]);
    g[0] = (-400 * x[0] * wall) - (2 * (1 - x[0]));
    g[1] = 200 * wall;
    return (100 * wall * wall) + ((1 - x[0]) * (1 - x[0]));
  }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace

template <std::floating_point T>
Work ensmallen(std::string_view rule, std::span<T> x, std::span<const T> g) {
  if (rule == "GradientDescent") return updating(ens::VanillaUpdate(), x, g);
  if (rule == "Momentum") return updating(ens::MomentumUpdate(0.9), x, g);
  if (rule == "Nesterov") return updating(ens::NesterovMomentumUpdate(0.9), x, g);
  if (rule == "AdaGrad") return updating(ens::AdaGradUpdate(1e-10), x, g);
  if (rule == "RMSProp") return updating(ens::RMSPropUpdate(1e-8, 0.99), x, g);
  if (rule == "Adadelta") return updating(ens::AdaDeltaUpdate(0.9, 1e-6), x, g);
  if (rule == "Adam") return updating(ens::AdamUpdate(), x, g);
  if (rule == "AMSGrad") return updating(ens::AMSGradUpdate(), x, g);
  if (rule == "Nadam") return updating(ens::NadamUpdate(1e-8, 0.9, 0.999), x, g);
  if (rule == "Adamax") return updating(ens::AdaMaxUpdate(), x, g);
  return nullptr;
}

template Work ensmallen(std::string_view, std::span<float>, std::span<const float>);
template Work ensmallen(std::string_view, std::span<double>, std::span<const double>);

std::array<double, 2> ensmallen_rosenbrock(std::size_t iterations) {
  // With one sample a batch, its rate and its limit mean what ours do, in versions 2 and 3.
  ens::Adam adam(rate, 1, 0.9, 0.999, 1e-8, iterations, -1, false);
  arma::mat x = arma::vec{-1.2, 1.0};
  Rosenbrock f;
  adam.Optimize(f, x);
  return {x[0], x[1]};
}

}  // namespace peers
