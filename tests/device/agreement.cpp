// Prints results that must have the same bits on every platform.

#include "programs.hpp"

#ifdef __NEWLIB__
#include <malloc.h>
#endif

namespace {

using namespace device;  // NOLINT(google-build-using-namespace)
using Eigen::Vector2f;
using Eigen::Vector4f;
using Vector24f = Eigen::Vector<float, 24>;

/// Every other entry of an array as x, and a gradient so large that the step is tried on copies.
bool strided_step() {
  descent::Adam<Vector24f> adam({.learning_rate = 0.5});
  Eigen::Matrix<float, 2, 24> rows = Eigen::Matrix<float, 2, 24>::Constant(0.5F);
  adam.step(rows.row(0), Vector24f::Constant(-1e10F));
  return report<Vector24f>(rows.row(0));
}

bool bounded_robust_fit() {
  return report<Vector4f>(
      descent::least_squares(curve<Vector4f, 200>, start<Vector4f>(),
                             {.bounds = {0, 1}, .loss = descent::loss::huber(0.1)}));
}

bool refuses_nan() {
  Vector4f x = Vector4f::Ones();
  const Vector4f g(1, 1, descent::detail::hidden_infinity<float>(), 1);
  return !descent::Adam<Vector4f>().try_step(x, g) && report(x);
}

bool differences() {
  const auto f = descent::finite_difference([](const Vector2f& x) {
    Vector2f unused;
    return valley(x, unused);
  });
  return report(descent::minimize(descent::LBFGS<Vector2f>(), f, start<Vector2f>()));
}

bool has_used_no_heap() {
#ifdef __NEWLIB__
  return mallinfo().arena == 0;
#else
  return true;
#endif
}

}  // namespace

int main() {
  const auto check = [](bool passed) { print(passed ? "ok\n" : "FAILED\n"); };
  check(step<Vector4f>());
  check(step_with_options<Vector24f>());
  check(strided_step());
  check(refuses_nan());
  check(minimize<Vector4f>());
  check(lbfgs<Vector2f>());
  check(lbfgs<Vector24f>());
  check(lbfgs<Vector24f>({.bounds = {0.45, 1}}));
  check(autodiff<Vector4f>());
  check(fit<Vector2f>());
  check(singular_fit<Vector2f>());
  check(bounded_robust_fit());
  check(has_used_no_heap());
  check(autodiff<Eigen::VectorXf>(37));  // in reverse mode
  check(differences());
}
