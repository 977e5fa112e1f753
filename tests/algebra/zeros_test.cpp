// Each operation that the manual lists, at points full of zeros, ties and singular matrices. Its
// gradient must agree with differences of its values, which come from points that have none.
#include <Eigen/Geometry>
#include <Eigen/LU>
#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>
#include <array>
#include <complex>
#include <descent/derivatives/rotation.hpp>

#include "derivatives/reference.hpp"
#include "support/errors.hpp"

namespace derivatives::zeros_test {
namespace {

using T = descent::Dual<VectorXd>;
using Complex = std::complex<T>;
using Matrix = Eigen::MatrixX<T>;
using ComplexMatrix = Eigen::MatrixX<Complex>;
using Sparse = Eigen::SparseMatrix<T>;
using M = const Matrix&;

constexpr Index size = 5;

/// One number that depends on every entry in a different way.
T weigh(M m) {
  T sum = 0;
  for (Index k = 0; k < m.size(); ++k) sum += (m(k) + 1) * m(k) / static_cast<double>(k + 2);
  return sum;
}

/// Checks a function of two square matrices whose entries are -1, 0 or 1.
void check_operation(const char* name, const std::function<Matrix(M, M)>& operation) {
  const auto f = [&](const Vector<T>& x) {
    return weigh(operation(Matrix::Map(x.data(), size, size),
                           Matrix::Map(x.data() + (size * size), size, size)));
  };
  const auto value = [&](const VectorXd& x) { return descent::value_of(f(x.cast<T>())); };
  support::Random random;
  for (const double share : {0.0, 0.3, 0.3, 0.5, 0.5, 0.7, 0.7, 0.85, 0.85, 1.0}) {
    const VectorXd x = with_zeros(random, 2 * size * size, share).cwiseSign();
    const auto direction = random.filled<VectorXd>(x.size());
    constexpr double step = 1.0 / (1 << 13);
    const auto at = [&](int steps) { return value(x + (steps * step) * direction); };
    const double slope = (8 * (at(1) - at(-1)) - (at(2) - at(-2))) / (12 * step);
    const double middle = (4 * (at(1) + at(-1)) - (at(2) + at(-2))) / 6;
    const double tolerance = 1e-9 * (1 + std::abs(middle) + std::abs(slope));
    VectorXd g;
    CAPTURE(name, share);
    CHECK_THAT(descent::autodiff(f)(x, g), WithinAbs(middle, tolerance));
    CHECK_THAT(g.dot(direction), WithinAbs(slope, tolerance));
  }
}

Matrix single(const T& number) { return Matrix::Constant(1, 1, number); }

ComplexMatrix join(M real, M imag) { return real + (std::complex<double>(0, 1) * imag); }
Matrix split(const ComplexMatrix& z) { return z.real() + (3 * z.imag()); }

/// With a diagonal that dominates.
template <class Dense>
Dense regular(Dense a) {
  for (Index i = 0; i < size; ++i) a(i, i) += 2 * size;
  return a;
}

TEST_CASE("Arrays and reductions have the right derivatives at zeros and ties") {
  check_operation("powers", [](M a, M b) -> Matrix {
    return a.array().pow(2.0) + b.array().abs2() + (a.array() + 2).pow(b.array());
  });
  check_operation("functions", [](M a, M b) -> Matrix {
    return a.array().expm1() + (b.array() / 2).log1p() + a.array().tanh() + b.array().logistic();
  });
  check_operation("max and min", [](M a, M b) -> Matrix { return a.cwiseMax(b) + b.cwiseMin(a); });
  check_operation("products", [](M a, M b) -> Matrix { return a.colwise().prod() * b; });
  check_operation("norms", [](M a, M) {
    const Vector<T> v = regular(a).col(0);
    return single(v.norm() + v.stableNorm() + v.blueNorm() + v.hypotNorm() + v.lpNorm<4>() +
                  v.normalized().sum());
  });
  check_operation("softmax", [](M a, M) -> Matrix {
    const Matrix e = (a.array() - a.maxCoeff()).exp();
    return e / e.sum();
  });
}

TEST_CASE("Stable norms have the right gradient where squares overflow or underflow") {
  const std::array<std::function<T(const Vector<T>&)>, 3> norms{
      [](const Vector<T>& v) { return v.stableNorm(); },
      [](const Vector<T>& v) { return Matrix(v.reshaped(2, 2)).stableNorm(); },
      [](const Vector<T>& v) { return v.stableNormalized().dot(v); }};
  const VectorXd unit{{0.6, 0, 0, -0.8}};
  for (const auto& norm : norms) {
    for (const double length : {1e-200, 1.0, 1e200}) {
      VectorXd g;
      CAPTURE(length);
      CHECK_THAT(descent::autodiff(norm)(VectorXd(length * unit), g), WithinRel(length, 1e-15));
      CHECK(g.isApprox(unit));
    }
  }
}

TEST_CASE("A selection may have data as either choice") {
  const VectorXd data{{1, -1}};
  VectorXd g;
  const auto f = descent::autodiff([&](const Vector<T>& x) {
    return (data.array() > 0).select(data, x).sum() +
           (3 * (data.array() > 0).select(x, data).sum());
  });
  CHECK(f(VectorXd{{10, 100}}, g) == 128);
  CHECK(g == VectorXd{{3, 1}});
}

TEST_CASE("A solve may have one real side and one complex side") {
  const Eigen::MatrixXcd data = regular(Eigen::MatrixXcd::Constant(size, size, {1, 2}).eval());
  const auto check_solve = [](const auto& a, const auto& b) {
    const ComplexMatrix x = a.lu().solve(b);
    CHECK(descent::value_of(split(ComplexMatrix(a * x) - b)).norm() < 1e-13);
    return split(x);
  };
  check_operation("complex data", [&](M, M b) { return check_solve(data, b); });
  check_operation("complex right side", [&](M a, M) { return check_solve(regular(a), data); });
  check_operation("triangle",
                  [&](M, M b) { return split(data.triangularView<Eigen::Lower>().solve(b)); });
}

TEST_CASE("Determinants have the right derivatives at any rank") {
  check_operation("determinant", [](M a, M) { return single(a.determinant()); });
  check_operation("full LU", [](M a, M) { return single(a.fullPivLu().determinant()); });
  check_operation("fixed size", [](M a, M) {
    return single(Eigen::Matrix<T, 4, 4>(a.topLeftCorner(4, 4)).determinant());
  });
}

TEST_CASE("Reflections have the right derivatives where a column is already reduced") {
  check_operation("makeHouseholder", [](M a, M) -> Matrix {
    const Vector<T> column = regular(a).col(0);
    Vector<T> essential(size - 1);
    T tau;
    T beta;
    column.makeHouseholder(essential, tau, beta);
    return (tau * essential).array() + beta;
  });
  check_operation("complex", [](M a, M b) {
    Vector<Complex> column = regular(join(a, b)).col(0);
    std::array<Complex, 2> tau;
    std::array<T, 2> beta;
    Vector<Complex> single_entry = column.head(1);
    column.tail(size).makeHouseholderInPlace(tau[0], beta[0]);
    single_entry.tail(1).makeHouseholderInPlace(tau[1], beta[1]);
    column[0] = (tau[0] * beta[0]) + (tau[1] * beta[1]);
    return split(column);
  });
}

TEST_CASE("Sparse operations keep the zeros that vary") {
  check_operation("pruned product", [](M a, M b) -> Matrix {
    return Sparse((Sparse(a.sparseView()) * Sparse(b.sparseView())).pruned());
  });
  check_operation("sparse right side", [](M a, M b) -> Matrix {
    const Sparse lower = Matrix(regular(a).triangularView<Eigen::Lower>()).sparseView();
    Sparse x = b.sparseView();
    lower.triangularView<Eigen::Lower>().solveInPlace(x);
    return x;
  });
  check_operation("products by rows", [](M a, M b) -> Matrix {
    const Eigen::SparseMatrix<T, Eigen::RowMajor> rows = a.sparseView();
    return Matrix(rows * b) + Matrix(rows.col(1) * b.row(0));
  });
  check_operation("SimplicialLDLT", [](M a, M b) -> Matrix {
    return Eigen::SimplicialLDLT<Sparse>(regular(a).sparseView()).solve(b);
  });
  check_operation("SparseLU", [](M a, M b) -> Matrix {
    return Eigen::SparseLU<Sparse>(regular(a).sparseView()).solve(b);
  });
}

TEST_CASE("Rotations have the right derivatives at the identity and on the axes") {
  using Vector3 = Eigen::Vector3<T>;
  using Quaternion = Eigen::Quaternion<T>;
  const auto rotation = [](M a) { return Quaternion(3, a(0), a(1), a(2)).normalized(); };
  check_operation("slerp", [&](M a, M b) -> Matrix {
    return rotation(a).slerp(0.25 + (a(3) / 8), rotation(b)).coeffs();
  });
  check_operation("from a matrix", [&](M a, M) -> Matrix {
    const Eigen::AngleAxis<T> turn(rotation(a).toRotationMatrix());
    return turn.angle() * turn.axis();
  });
  check_operation("half turn", [](M a, M) -> Matrix {
    return Eigen::AngleAxis<T>(Quaternion(a(0), 2, a(1), a(2)).normalized()).toRotationMatrix();
  });
  check_operation("from two vectors", [](M a, M b) -> Matrix {
    return Quaternion::FromTwoVectors(Vector3(2, a(0), a(1)), Vector3(2, b(0), b(1))).coeffs();
  });
  check_operation("from a vector",
                  [](M a, M) -> Matrix { return descent::rotation_matrix(a.col(0).head(3)); });
}

TEST_CASE("An axis that is not defined is refused") {
  const auto f = descent::autodiff([](const Vector<T>& w) {
    return Eigen::AngleAxis<T>(w.norm(), w.normalized()).toRotationMatrix()(0, 1);
  });
  VectorXd g;
  CHECK_REJECTED("write descent::rotation_matrix(w)", f(VectorXd(VectorXd::Zero(3)), g));
  CHECK_THAT(f(VectorXd(Eigen::Vector3d(0, 0, 1)), g), WithinRel(-std::sin(1.0), 1e-15));
}

TEST_CASE("rotation_matrix is Eigen's rotation, at any angle") {
  const Eigen::Vector3d axis = Eigen::Vector3d(1, -2, 2) / 3;
  for (const double angle : {0.0, 1e-9, 1e-4, 3e-4, 0.5, 3.0, 7.0}) {
    const Eigen::Matrix3d expected = Eigen::AngleAxisd(angle, axis).toRotationMatrix();
    CHECK((descent::rotation_matrix(angle * axis) - expected).norm() < 2e-15);
  }
}

TEST_CASE("Complex products and solves have the right derivatives at zeros") {
  const Eigen::MatrixXcd data =
      support::Random(2).filled<MatrixXd>(size, size) * std::complex<double>(1, 2);
  check_operation("products", [&](M a, M b) {
    const ComplexMatrix z = join(a, b);
    return split(ComplexMatrix(z.adjoint() * z) + ComplexMatrix(data * z) +
                 ComplexMatrix(a * data));
  });

  const auto solution = [](const ComplexMatrix& a, const ComplexMatrix& x, const ComplexMatrix& b) {
    CHECK(ComplexMatrix(a * x).isApprox(b));
    return split(x);
  };
  check_operation("LU", [&](M a, M b) -> Matrix {
    const ComplexMatrix z = regular(join(a, b));
    return solution(z, z.partialPivLu().solve(join(b, a)), join(b, a)) +
           solution(z.adjoint(), z.partialPivLu().adjoint().solve(join(b, b)), join(b, b));
  });
  check_operation("data in a solve", [&](M a, M b) -> Matrix {
    const ComplexMatrix z = regular(join(a, b));
    return solution(z, z.partialPivLu().solve(data), data.cast<Complex>()) +
           solution(data.cast<Complex>(), data.partialPivLu().solve(join(a, b)), join(a, b));
  });
  check_operation("determinant", [](M a, M b) {
    return split(ComplexMatrix::Constant(1, 1, join(a, a.cwiseProduct(b)).determinant()));
  });
}

}  // namespace
}  // namespace derivatives::zeros_test
