// Uses solvers that descent::compiled holds, in both of its scalar types.

#include <descent/descent.hpp>

namespace {

template <class T>
bool solves() {
  using V = Eigen::VectorX<T>;
  const V target{{1, -2}};
  const auto bowl = [&](const V& x, V& g) { return (g = x - target).squaredNorm() / 2; };
  const auto residuals = [&](const V& x, V& r, Eigen::MatrixX<T>& jacobian) {
    r = x - target;
    jacobian.setIdentity(2, 2);
  };
  const auto is_right = [&](const descent::Result<V>& result) {
    return result.converged() && result.x.isApprox(target, T(1e-3));
  };
  const V start = V::Zero(2);
  return is_right(descent::minimize(descent::LBFGS<V>(), bowl, start)) &&
         is_right(descent::least_squares(residuals, start));
}

}  // namespace

int main() { return solves<float>() && solves<double>() ? 0 : 1; }
