#include <descent/linear/product.hpp>

#include "matrices/check.hpp"

namespace matrices::products_test {
namespace {

using descent::detail::MatrixView;
using descent::detail::ProductUpdate;

/// A matrix in the middle of a larger one, so that a write outside it shows.
struct Padded {
  Padded(Index rows, Index cols, bool row_major, support::Random& random)
      : cells(
            random.filled<MatrixXd>((row_major ? cols : rows) + 3, (row_major ? rows : cols) + 2)),
        view{&cells(1, 1), rows, cols, row_major ? cells.rows() : 1, row_major ? 1 : cells.rows()} {
  }

  MatrixXd cells;
  MatrixView<double> view;
};

void check_product(Index rows, Index depth, Index cols, unsigned orders, ProductUpdate update) {
  support::Random random;
  const Padded a(rows, depth, (orders & 1U) != 0, random);
  const Padded b(depth, cols, (orders & 2U) != 0, random);
  Padded c(rows, cols, (orders & 4U) != 0, random);
  const MatrixXd before = c.cells;
  for (Index k = 0; k < rows * cols; ++k) {
    double sum = 0;
    for (Index m = 0; m < depth; ++m) sum += a.view(k % rows, m) * b.view(m, k / rows);
    double& entry = c.view(k % rows, k / rows);
    entry = (update == ProductUpdate::assign ? 0 : entry) +
            (update == ProductUpdate::subtract ? -sum : sum);
  }
  const MatrixXd expected = c.cells;

  const descent::InstructionSet chosen = descent::instruction_set();
  MatrixXd first;
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
    c.cells = before;
    multiply(a.view, b.view, c.view, update);
    if (first.size() == 0) first = c.cells;
    CHECK(support::same(c.cells, first));
  }
  descent::set_instruction_set(chosen);
  CHECK((first - expected).norm() < 1e-12);
}

TEST_CASE(
    "The kernel takes any shape and order, and gives the same bits on every instruction set") {
  const std::array<std::array<Index, 3>, 9> shapes{{{1, 1, 1},
                                                    {1, 9, 1},
                                                    {7, 1, 5},
                                                    {135, 7, 1},
                                                    {1, 130, 6},
                                                    {37, 131, 7},
                                                    {3, 2, 13},
                                                    {2100, 2, 2},
                                                    {70, 70, 2}}};
  for (const auto [rows, depth, cols] : shapes) {
    for (unsigned orders = 0; orders < 8; ++orders) {
      for (const ProductUpdate update :
           {ProductUpdate::assign, ProductUpdate::add, ProductUpdate::subtract}) {
        CAPTURE(rows, depth, cols, orders, update);
        check_product(rows, depth, cols, orders, update);
      }
    }
  }
}

TEST_CASE("A product of blocks of x, of copies and of data has the right derivative") {
  const MatrixXd data = with_zeros(20, 9, 0.2);
  const auto f = [&]<class T>(const MatrixX<T>& x) {
    using Overlapping = Eigen::Map<const MatrixX<T>, 0, Eigen::OuterStride<>>;
    const MatrixX<T> mixed = data.cast<T>().topRows(x.cols());
    const MatrixX<T> first = x.bottomRows(17) * mixed;
    const MatrixX<T> hankel =
        Overlapping(x.data(), 9, 9, Eigen::OuterStride<>(1)) * first.transpose();
    const MatrixX<T> row = x.row(2) * x.transpose();
    return weigh<T>(hankel * first / 100) + weigh(row) + weigh<T>(x.transpose() * x);
  };
  for (const double share : {0.0, 0.8}) check_both_modes(f, with_zeros(33, 20, share));
}

TEST_CASE("A product in float takes data in double, and each call sees its own x") {
  const MatrixXd data = with_zeros(70, 9, 0);
  const auto f =
      descent::autodiff([&](const auto& x) { return (x * data).sum() + x.squaredNorm() / 2; });
  support::Random random;
  const descent::InstructionSet chosen = descent::instruction_set();
  for (const Index rows : {2, 2, 5, 2, 2, 1, 3}) {
    const auto set = descent::instruction_sets.at(static_cast<std::size_t>(rows % 3));
    if (descent::is_supported(set)) descent::set_instruction_set(set);
    const auto x = random.filled<Eigen::MatrixXf>(rows, 70);
    Eigen::MatrixXf g;
    f(x, g);
    const MatrixXd expected = x.cast<double>().rowwise() + data.rowwise().sum().transpose();
    CHECK(g.cast<double>().isApprox(expected, 1e-6));
  }
  descent::set_instruction_set(chosen);
}

#if !defined(__FINITE_MATH_ONLY__) || !__FINITE_MATH_ONLY__
TEST_CASE("A product of two roots of a weight of 0 gives NaN by that weight") {
  const auto f = descent::autodiff([]<class X>(const X& w) {
    using Matrix = MatrixX<typename X::Scalar>;
    Matrix a = Matrix::Ones(8, 8);
    a.row(0) *= sqrt(w(0) + w(1) - 1);
    a.row(1) *= sqrt(w(2));
    return Matrix(a.transpose() * a).trace();
  });
  Eigen::Vector3d forward;
  MatrixXd reverse;
  f(Eigen::Vector3d(0, 1, 4), forward);
  f(MatrixXd(Eigen::Vector3d(0, 1, 4)), reverse);
  CHECK((std::isnan(forward[0]) && forward[2] == 8));
  CHECK((std::isnan(reverse(0)) && reverse(2) == 8));
}
#endif

TEST_CASE("In forward mode, infinite data spoils no derivative that does not depend on it") {
  MatrixXd data = MatrixXd::Ones(8, 8);
  data(3, 0) = support::infinity();
  double slope = 0;
  descent::autodiff([&]<class T>(const T& t) {
    MatrixX<T> a = MatrixX<T>::Ones(8, 8);
    a(0, 0) = 2 * t;
    return MatrixX<T>(a * data)(0, 0);
  })(1.0, slope);
  CHECK(support::finite(slope));
  CHECK(slope == 2);
}

}  // namespace
}  // namespace matrices::products_test
