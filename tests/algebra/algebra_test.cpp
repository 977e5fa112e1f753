// Eigen's operations under autodiff, at points with many exact zeros.
#include <Eigen/Cholesky>
#include <Eigen/Geometry>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SparseCore>
#include <Eigen/SparseLU>

#include "derivatives/reference.hpp"

namespace derivatives::algebra_test {
namespace {

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

/// One number that depends on every entry in a different way.
template <class T>
T weigh(const Matrix<T>& m) {
  T sum = 0;
  for (Index k = 0; k < m.size(); ++k) sum += (m(k) + 1) * m(k) / static_cast<double>(k + 2);
  return sum;
}

/// The next entries of x as a matrix, plus a multiple of the identity.
template <class T>
Matrix<T> take(const T*& entries, Index rows, Index cols, double diagonal = 0) {
  Matrix<T> m(rows, cols);
  for (Index k = 0; k < m.size(); ++k) m(k) = *entries++;
  for (Index i = 0; i < (std::min)(rows, cols); ++i) m(i, i) += diagonal;
  return m;
}

// The references are written out, which is independent of Eigen and quick to compile.
using Exact = Matrix<long double>;

Exact times(const Exact& a, const Exact& b) { return a.lazyProduct(b); }

/// Gauss-Jordan elimination, for a matrix that needs no pivoting.
Exact solve(Exact a, Exact b) {
  for (Index k = 0; k < a.rows(); ++k) {
    for (Index i = 0; i < a.rows(); ++i) {
      const long double factor = i == k ? 1 - (1 / a(k, k)) : a(i, k) / a(k, k);
      for (Index j = 0; j < b.cols(); ++j) b(i, j) -= factor * b(k, j);
      for (Index j = 0; j < a.cols(); ++j) a(i, j) -= factor * a(k, j);
    }
  }
  return b;
}

/// Laplace's expansion along the last row.
long double determinant(Exact a, Index size) {
  long double sum = size == 0 ? 1 : 0;
  for (Index j = size; j-- > 0;) {
    for (Index i = 0; i < size; ++i) std::swap(a(i, j), a(i, size - 1));
    sum += ((size - j) % 2 == 1 ? 1 : -1) * a(size - 1, size - 1) * determinant(a, size - 1);
  }
  return sum;
}

using T = descent::Dual<VectorXd>;
using Operation = std::function<Matrix<T>(const Matrix<T>&, const Matrix<T>&)>;
using ExactOperation = std::function<Exact(const Exact&, const Exact&)>;

constexpr Index size = 6;

/// Checks a function of a square matrix and a matrix of two columns.
void check_operation(const char* name, const Operation& operation, const ExactOperation& exact,
                     double diagonal = size) {
  const auto of = [=](const auto& function) {
    return [=](const auto& x) {
      const auto* entries = x.data();
      const auto a = take(entries, size, size, diagonal);
      return weigh(function(a, take(entries, size, 2)));
    };
  };
  support::Random random;
  for (const double share : {0.0, 0.5, 0.8, 1.0}) {
    CAPTURE(name, share);
    check(of(operation), with_zeros(random, size * (size + 2), share), of(exact));
  }
}

TEST_CASE("Products have the right derivatives, with data on either side") {
  const auto data = support::Random(2).filled<MatrixXd>(size, size);
  const Exact exact = data.cast<long double>();
  using M = const Matrix<T>&;
  using E = const Exact&;
  check_operation("A B", [](M a, M b) -> Matrix<T> { return a * b; }, times);
  check_operation(
      "data B", [&](M, M b) -> Matrix<T> { return data.transpose() * b; },
      [&](E, E b) { return times(exact.transpose(), b); });
  check_operation(
      "row times data", [&](M a, M) -> Matrix<T> { return a.row(1) * data; },
      [&](E a, E) { return times(a.row(1), exact); });
  const auto repeated = [&](M a, M b) -> Matrix<T> {
    Vector<T> v = b.col(0);
    MatrixXd changing = data;
    for (int step = 0; step < 3; ++step) {
      v = a * (changing * v);
      changing(size - 1, size - 1) = 0;
    }
    return v;
  };
  check_operation(
      "operands that repeat or change", repeated,
      [&](E a, E b) {
        Exact changed = exact;
        changed(size - 1, size - 1) = 0;
        const Exact step = times(a, changed);
        return times(times(step, step), times(times(a, exact), b.col(0)));
      },
      0);
  check_operation(
      "triangle", [&](M, M b) -> Matrix<T> { return data.triangularView<Eigen::Upper>() * b; },
      [&](E, E b) { return times(exact.triangularView<Eigen::Upper>(), b); });
}

TEST_CASE("Decompositions have the right derivatives, at zeros too") {
  using M = const Matrix<T>&;
  using E = const Exact&;
  const auto first_column = [](E a, E b) { return solve(a, b.col(0)); };
  const auto symmetric = [](E a, E b) { return solve(a.selfadjointView<Eigen::Lower>(), b); };
  check_operation(
      "LU",
      [](M a, M b) -> Matrix<T> { return Vector<T>(a.partialPivLu().solve(Vector<T>(b.col(0)))); },
      first_column);
  check_operation("full LU", [](M a, M b) -> Matrix<T> { return a.fullPivLu().solve(b); }, solve);
  check_operation("LLT", [](M a, M b) -> Matrix<T> { return a.llt().solve(b); }, symmetric);
  check_operation("LDLT", [](M a, M b) -> Matrix<T> { return a.ldlt().solve(b); }, symmetric);
  check_operation(
      "QR",
      [](M a, M b) -> Matrix<T> {
        return Vector<T>(a.colPivHouseholderQr().solve(Vector<T>(b.col(0))));
      },
      first_column);
  check_operation(
      "inverse", [](M a, M) -> Matrix<T> { return a.inverse(); },
      [](E a, E) { return solve(a, Exact::Identity(size, size)); });

  const auto with_zero_column = [](auto a) {
    a(0, 0) -= size;
    return a;
  };
  check_operation(
      "determinant",
      [&](M a, M) -> Matrix<T> {
        return Matrix<T>::Constant(1, 1, with_zero_column(a).determinant() / 1e4);
      },
      [&](E a, E) -> Exact {
        return Exact::Constant(1, 1, determinant(with_zero_column(a), size) / 1e4);
      });
}

TEST_CASE("Either side of a linear system may be data") {
  using M = const Matrix<T>&;
  using E = const Exact&;
  const MatrixXd data =
      support::Random(2).filled<MatrixXd>(size, size) + size * MatrixXd::Identity(size, size);
  const Exact exact = data.cast<long double>();
  check_operation(
      "data on the right", [&](M a, M) -> Matrix<T> { return a.llt().solve(data); },
      [&](E a, E) { return solve(a.selfadjointView<Eigen::Lower>(), exact); });
  check_operation(
      "QR of data", [&](M, M b) -> Matrix<T> { return data.householderQr().solve(b); },
      [&](E, E b) { return solve(exact, b); });

  const MatrixXd wide = data.topRows(4);
  check_operation(
      "least norm",
      [&](M, M b) -> Matrix<T> {
        return wide.completeOrthogonalDecomposition().solve(b.topRows(4));
      },
      [&](E, E b) {
        const Exact a = exact.topRows(4);
        return times(a.transpose(), solve(times(a, a.transpose()), b.topRows(4)));
      });

  // The rows are reversed so that it must pivot.
  const MatrixXd thinned = (data.array().abs() < 0.6).select(0, data);
  const Eigen::SparseLU<Eigen::SparseMatrix<double>> lu(
      MatrixXd(thinned.colwise().reverse()).sparseView());
  check_operation(
      "SparseLU of data", [&](M, M b) -> Matrix<T> { return lu.solve(b); },
      [&](E, E b) { return solve(thinned.cast<long double>(), b.colwise().reverse()); });
}

TEST_CASE("Eigen's threads do not cost a sparse product its tape") {
  constexpr Index rows = 15'000;  // two entries in each make Eigen use threads
  Eigen::SparseMatrix<double, Eigen::RowMajor> a(rows, 2);
  a = MatrixXd::Ones(rows, 2).sparseView();
  int calls = 0;
  const auto f = descent::autodiff([&](const Vector<T>& x) {
    using Rows = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
    return ++calls, (a * x).squaredNorm() + (a * Rows(x)).sum();
  });
  Eigen::setNbThreads(2);
  VectorXd g;
  CHECK(f(VectorXd(Eigen::Vector2d(1, 2)), g) == 12 * rows);
  Eigen::setNbThreads(0);
  CHECK(calls == 1);
  CHECK(g == Eigen::Vector2d(7 * rows, 7 * rows));
}

TEST_CASE("A sparse triangle keeps the zeros that vary") {
  const auto sparse = [](const Matrix<T>& a, Matrix<T> b) {
    const Eigen::SparseMatrix<T> triangle = a.sparseView();
    triangle.triangularView<Eigen::Upper>().solveInPlace(b);
    return b;
  };
  check_operation("sparse", sparse, [](const Exact& a, const Exact& b) {
    return solve(a.triangularView<Eigen::Upper>(), b);
  });
}

TEST_CASE("A small solve keeps the derivative of a zero on its right side") {
  const Eigen::Matrix2d a{{2, 1}, {1, 2}};
  const auto slope = [&](const auto& solver) {
    double g = 0;
    descent::autodiff([&]<class D>(const D& x) {
      const Eigen::Matrix<D, 2, 1> u = solver(x).solve(Eigen::Matrix<D, 2, 1>(0, x));
      return pow(u[0] - 1, 2);
    })(0.0, g);
    return g;
  };
  CHECK_THAT(slope([&](const auto&) { return a.partialPivLu(); }), WithinRel(2.0 / 3, 1e-14));
  CHECK_THAT(slope([&]<class D>(const D&) { return a.cast<D>().llt(); }),
             WithinRel(2.0 / 3, 1e-14));
}

TEST_CASE("Rotations have the right derivatives, at the identity too") {
  const auto f = [](const auto& x) {
    using S = ScalarIn<decltype(x)>;
    using Vector3 = Eigen::Matrix<S, 3, 1>;
    const auto q = Eigen::Quaternion<S>(1, x[0], x[1], x[2]).normalized();
    const Eigen::AngleAxis<S> turn(q * Eigen::AngleAxis<S>(x[3], Vector3::UnitY()));
    const Vector3 v(1, 2, 3);
    return (turn.angle() * turn.axis()).dot(v) + (q.toRotationMatrix().inverse() * v).cross(v)[0];
  };
  support::Random random;
  for (const double share : {0.0, 0.5, 1.0}) check(f, with_zeros(random, 4, share));
}

TEST_CASE("Data may come first in cwiseMax, cwiseMin and cwiseQuotient") {
  const Eigen::Vector2d data(1, 6);
  const auto f = descent::autodiff([&](const auto& x) {
    return (data.cwiseMax(x) + 10 * data.cwiseMin(x) + data.cwiseQuotient(x)).sum();
  });
  Eigen::Vector2d g;
  CHECK(f(Eigen::Vector2d(2, 4), g) == 60);
  CHECK(g == Eigen::Vector2d(1 - (1.0 / 4), 10 - (6.0 / 16)));
}

TEST_CASE("Arrays of data mix with variables") {
  const Eigen::ArrayXd t = Eigen::ArrayXd::LinSpaced(5, 0, 2);
  const auto f = [&](const auto& p) {
    return (p[0] * (-p[1] * t).exp() - t / 2).square().sum() + (t * p[1] + 2).pow(1.5).sum() +
           t.pow(p[0]).max(t - 0.1).sum();
  };
  check(f, Eigen::Vector2d(2, 0), [&](const Vector<long double>& p) {
    long double sum = 0;
    for (const double at : t) {
      sum +=
          std::pow((p[0] * std::exp(-p[1] * at)) - (at / 2), 2) + std::pow((at * p[1]) + 2, 1.5L);
      sum += (std::max<long double>)(std::pow(at, p[0]), at - 0.1);
    }
    return sum;
  });
}

}  // namespace
}  // namespace derivatives::algebra_test
