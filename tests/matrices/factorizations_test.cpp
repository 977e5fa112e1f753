#include "matrices/check.hpp"
#include "support/errors.hpp"

namespace matrices::factorizations_test {
namespace {

/// Entry by entry, whole, and whole with blocks that do not fill a tile.
constexpr std::array<Index, 4> sizes{1, 5, 20, 71};

template <class F>
void check_at_all_sizes(const F& f) {
  for (const Index size : sizes) {
    for (const double share : {0.0, 0.7, 1.0}) {
      CAPTURE(size, share);
      check_both_modes(f, dominant(size, share));
    }
  }
}

TEST_CASE("LLT gives Eigen's factor and solution, with their derivatives") {
  check_at_all_sizes([]<class T>(const MatrixX<T>& a) {
    const Eigen::LLT<MatrixX<T>> llt(a);
    const T log_determinant = 2 * llt.matrixLLT().diagonal().array().log().sum();
    return weigh<T>(llt.matrixL()) + weigh<T>(llt.solve(MatrixX<T>(a.topRows(1).transpose()))) +
           log_determinant;
  });
}

TEST_CASE("LDLT gives Eigen's pivots and factors, with their derivatives") {
  const auto f = []<class T>(const MatrixX<T>& a) {
    const Eigen::LDLT<MatrixX<T>> ldlt(a);
    return weigh<T>(ldlt.matrixLDLT()) + weigh<T>(ldlt.solve(a));
  };
  check_at_all_sizes(f);
  MatrixXd indefinite = dominant(22, 0.3);
  indefinite.diagonal().head(5) *= -1;
  check_both_modes(f, indefinite);
}

TEST_CASE("LU gives Eigen's pivots, factors and inverse, with their derivatives") {
  check_at_all_sizes([]<class T>(const MatrixX<T>& a) {
    using std::abs, std::log;
    const MatrixX<T> shuffled = a.colwise().reverse();
    const Eigen::PartialPivLU<MatrixX<T>> lu(shuffled);
    return weigh<T>(lu.matrixLU()) + 100 * weigh<T>(lu.inverse()) + log(abs(lu.determinant()));
  });
}

TEST_CASE("A triangle of either kind solves from either side") {
  const auto f = []<class T>(const MatrixX<T>& a) {
    const MatrixX<T> unit = a / static_cast<double>(a.rows());
    MatrixX<T> b = a.topRows(3);
    a.template triangularView<Eigen::Upper>().template solveInPlace<Eigen::OnTheRight>(b);
    unit.template triangularView<Eigen::UnitLower>().template solveInPlace<Eigen::OnTheRight>(b);
    return weigh(b);
  };
  for (const Index size : {3, 50}) check_reverse(f, dominant(size, 0.5));
}

/// Eigen's determinants of the minors, with their signs.
MatrixXd cofactors(const MatrixXd& a) {
  MatrixXd result(a.rows(), a.cols());
  for (Index k = 0; k < a.size(); ++k) {
    Exact minor = a.cast<long double>();
    minor.col(k / a.rows()).setZero();
    minor(k) = 1;
    result(k) = static_cast<double>(minor.determinant());
  }
  return result;
}

TEST_CASE("The gradient of a determinant is its cofactors, at any rank and with tied pivots") {
  const auto determinant = descent::autodiff([](const auto& a) { return a.determinant(); });
  support::Random random;
  int singular_with_gradient = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const Index size = trial < 108 ? 2 + (trial % 9) : 23;
    MatrixXd a = random.filled<MatrixXd>(size, size).array().round();
    const int column = random.below(static_cast<int>(size));
    if (trial % 4 == 1) a.col(column).setZero();
    if (trial % 4 == 2) a.col(column) = a.col(0);
    if (trial % 4 == 3) a = MatrixXd(a.array().sign() + 2).triangularView<Eigen::StrictlyUpper>();
    CAPTURE(a);
    const MatrixXd expected = cofactors(a);
    const double tolerance = 1e-12 * (1 + expected.norm());
    const double value = a.col(0).dot(expected.col(0));
    MatrixXd g;
    CHECK_THAT(determinant(a, g), WithinAbs(value, tolerance));
    CHECK_THAT((g - expected).norm(), WithinAbs(0, tolerance));
    if (std::abs(value) < 0.5 && expected.norm() > 0.5) ++singular_with_gradient;
  }
  CHECK(singular_with_gradient > 50);
}

TEST_CASE("A singular matrix of a fixed size has the gradient of its determinant too") {
  const auto f = descent::autodiff([]<class X>(const X& x) {
    return Eigen::Matrix2<typename X::Scalar>{{x[0], 1}, {x[1], 2}}.partialPivLu().determinant();
  });
  Eigen::Vector2d g;
  CHECK(f(Eigen::Vector2d(0, 0), g) == 0);
  CHECK(g == Eigen::Vector2d(2, -1));
}

TEST_CASE("A factorization reconstructs its matrix, with the derivative of each entry") {
  const auto check_identity = [](const MatrixXd& x, const auto& reconstruct) {
    MatrixXd g;
    MatrixXd expected;
    const auto f = [&](const MatrixX<Taped>& a) {
      return weigh<Taped>(reconstruct(a + a.transpose()));
    };
    const auto direct = [](const MatrixX<Taped>& a) { return weigh<Taped>(a + a.transpose()); };
    CHECK_THAT(descent::autodiff(f)(x, g),
               WithinRel(descent::autodiff(direct)(x, expected), 1e-12));
    CHECK(g.isApprox(expected, 1e-12));
  };
  MatrixXd x = dominant(21, 0.5);
  check_identity(x, [](MatrixX<Taped> a) {
    return Eigen::LLT<Eigen::Ref<MatrixX<Taped>>, Eigen::Upper>(a).reconstructedMatrix();
  });
  check_identity(x, [](const MatrixX<Taped>& a) { return a.ldlt().reconstructedMatrix(); });
  x.col(2).setZero();
  x.row(2).setZero();
  check_identity(x, [](const MatrixX<Taped>& a) { return a.lu().reconstructedMatrix(); });
}

TEST_CASE("A failed factorization says so, and leaves the tape sound") {
  MatrixXd x = dominant(20, 0);
  x(11, 11) = -1;
  MatrixXd g;
  descent::autodiff([](const MatrixX<Taped>& a) {
    Eigen::LLT<MatrixX<Taped>> llt(a);
    CHECK(llt.info() == Eigen::NumericalIssue);
    CHECK_FALSE(support::finite(descent::value_of(llt.matrixLLT()(0, 0))));
    CHECK(llt.compute(a.topLeftCorner(9, 9)).info() == Eigen::Success);
    CHECK_FALSE(a.ldlt().isPositive());
    CHECK(a.ldlt().info() == Eigen::Success);
    CHECK(MatrixX<Taped>{{0, 1}, {1, 0}}.ldlt().info() == Eigen::NumericalIssue);
    CHECK(MatrixX<Taped>{{1, 1}, {1, 1}}.ldlt().info() == Eigen::Success);
    CHECK_REJECTED("must be square, but it is 20 by 3", llt.compute(a.leftCols(3)));
    return pow(a.topLeftCorner(9, 9).llt().matrixLLT()(0, 0), 2);
  })(x, g);
  CHECK_THAT(g(0, 0), WithinRel(1.0, 1e-14));
  CHECK_THAT(g.norm(), WithinRel(1.0, 1e-14));
}

TEST_CASE("An infinite column of the right side does not spoil the gradient of another") {
  const MatrixXd x = dominant(50, 0);
  MatrixXd b = with_zeros(50, 2, 0);
  const auto f = descent::autodiff(
      [&](const MatrixX<Taped>& a) { return MatrixX<Taped>(a.lu().solve(b)).col(0).sum(); });
  MatrixXd expected;
  MatrixXd g;
  f(x, expected);
  b(3, 1) = support::infinity();
  f(x, g);
  CHECK(support::all_finite(g));
  CHECK(g.isApprox(expected, 1e-13));
}

TEST_CASE("The other members of the factorizations give what Eigen's do") {
  const auto f = []<class T>(const MatrixX<T>& a) {
    const Eigen::VectorX<T> v = a.row(0).transpose();
    Eigen::LDLT<MatrixX<T>> ldlt;
    ldlt.rankUpdate(v);
    const T updated = ldlt.vectorD()[0];
    ldlt.compute(a).rankUpdate(v, 0.5);
    return updated + weigh<T>(ldlt.matrixL().transpose()) + weigh<T>(a.lu().transpose().solve(a)) +
           a.llt().rcond();
  };
  check_reverse(f, dominant(21, 0));
}

TEST_CASE("A singular triangle with a solution has a gradient") {
  MatrixXd x = dominant(70, 0);
  x.row(5).setZero();
  MatrixXd g;
  descent::autodiff([](const MatrixX<Taped>& a) {
    MatrixX<Taped> b = MatrixXd::Identity(70, 1).cast<Taped>();
    a.triangularView<Eigen::Lower>().solveInPlace(b);
    return b(0, 0) + b(5, 0);
  })(x, g);
  CHECK(support::all_finite(g));
  CHECK_THAT(g(0, 0), WithinRel(-1 / (x(0, 0) * x(0, 0)), 1e-14));
}

TEST_CASE("A factorization that is kept from an earlier call is refused") {
  Eigen::LLT<MatrixX<Taped>> kept;
  const auto f = descent::autodiff([&](const MatrixX<Taped>& a) {
    if (kept.rows() == 0) kept.compute(a);
    return MatrixX<Taped>(kept.solve(a)).sum();
  });
  MatrixXd g;
  f(dominant(20, 0), g);
  CHECK_REJECTED("kept from an earlier call", f(dominant(20, 0), g));
}

TEST_CASE("The tape grows with the square of the size") {
  const Index size = 64;
  MatrixXd g;
  descent::autodiff([&](const MatrixX<Taped>& a) {
    const auto nodes_for = [](const auto& work) {
      const std::size_t before = descent::detail::ad::cursor<double>().size;
      work();
      return static_cast<Index>(descent::detail::ad::cursor<double>().size - before);
    };
    MatrixX<Taped> singular = a;
    singular.col(0) -= singular.col(0).unaryExpr([](Taped entry) { return entry.value(); });
    CHECK(nodes_for([&] { return a.llt(); }) == size * size);
    CHECK(nodes_for([&] { return a.ldlt(); }) == size * size);
    CHECK(nodes_for([&] { return a.inverse().eval(); }) == 3 * size * size);
    CHECK(nodes_for([&] { return singular.determinant(); }) <= 3 * size * size);
    return a(0, 0);
  })(dominant(size, 0), g);
}

}  // namespace
}  // namespace matrices::factorizations_test
