#include <descent/derivatives/autodiff.hpp>

using Floats = descent::DualParameters<Eigen::VectorXf>;

/// |x|², by a matrix product and a sum. In float, since the test program exports its cursor for
/// double to the library that it is linked with.
extern "C" void plugin_model(const Floats& x, Floats::Scalar& square) {
  const auto halves = x.reshaped(x.size() / 2, 2);
  square = Eigen::MatrixX<Floats::Scalar>(halves.transpose() * halves).trace();
}
