// Eigenvalues and singular values under autodiff, against sums of their powers, which are traces.
#include <Eigen/Eigenvalues>
#include <Eigen/SVD>

#include "derivatives/reference.hpp"

namespace derivatives::spectra_test {
namespace {

using T = descent::Dual<VectorXd>;
using Matrix = Eigen::Matrix<T, 3, 3>;
using Exact = Eigen::Matrix<long double, 3, 3>;

/// Checks a function of a 3 × 3 matrix, from full ones to a diagonal one.
void check_spectrum(const std::function<T(const Matrix&)>& f, long double (*exact)(const Exact&)) {
  support::Random random;
  for (const double share : {0.0, 0.0, 0.3, 0.3, 0.5, 0.5, 0.7, 0.7, 1.0}) {
    VectorXd x = with_zeros(random, 9, share);
    for (Index i = 0; i < 3; ++i) x[4 * i] += 1 + (static_cast<double>(i) / 4);
    check([&](const auto& at) { return f(Matrix(at.data())); }, x,
          [&](const Vector<long double>& at) { return exact(Exact(at.data())); });
  }
}

long double trace_of_cube(const Exact& a) { return (a * a * a).trace(); }

TEST_CASE("The eigenvalues of a symmetric matrix have the right derivatives, at zeros too") {
  check_spectrum(
      [](const Matrix& a) {
        return Eigen::SelfAdjointEigenSolver<Matrix>(a).eigenvalues().array().cube().sum();
      },
      [](const Exact& a) { return trace_of_cube(a.selfadjointView<Eigen::Lower>()); });
}

TEST_CASE("Real and complex eigenvalues have the right derivatives, at zeros too") {
  check_spectrum(
      [](const Matrix& a) {
        T sum = 0;
        for (const auto& z : a.eigenvalues()) sum += (z * z * z).real();
        return sum;
      },
      trace_of_cube);
}

TEST_CASE("A symmetric function of equal eigenvalues or singular values has its true derivative") {
  const VectorXd x = Eigen::Matrix3d(Eigen::Vector3d(2, 2, 3).asDiagonal()).reshaped();
  const auto check_squares = [&](const std::function<T(const Matrix&)>& sum_of_squares) {
    VectorXd g;
    descent::autodiff([&](const Vector<T>& at) { return sum_of_squares(Matrix(at.data())); })(x, g);
    CHECK(g.isApprox(2 * x));
  };
  check_squares([](const Matrix& a) { return a.eigenvalues().array().square().sum().real(); });
  check_squares([](const Matrix& a) {
    return Eigen::SelfAdjointEigenSolver<Matrix>(a).eigenvalues().squaredNorm();
  });
  check_squares(
      [](const Matrix& a) { return Eigen::JacobiSVD<Matrix>(a).singularValues().squaredNorm(); });
}

TEST_CASE("A repeated eigenvalue without a second vector has NaN where it has no derivative") {
  const auto f = descent::autodiff([](const descent::DualParameters<VectorXd>& x) {
    const Matrix a{{x[0], 1, 0}, {x[1], x[0], 0}, {0, 0, 5}};
    return a.eigenvalues().array().square().sum().real();
  });
  VectorXd g;
  CHECK(f(VectorXd(Eigen::Vector2d(3, 0)), g) == 43);
  CHECK_THAT(g[0], WithinRel(12, 1e-12));
  CHECK(descent::detail::is_nan(g[1]));
}

TEST_CASE("Singular values have the right derivatives, at zeros too") {
  check_spectrum(
      [](const Matrix& a) {
        return Eigen::JacobiSVD<Matrix>(a).singularValues().array().square().square().sum();
      },
      [](const Exact& a) { return (a * a.transpose()).squaredNorm(); });
}

}  // namespace
}  // namespace derivatives::spectra_test
