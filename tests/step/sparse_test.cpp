#include <Eigen/SparseCore>
#include <descent/optimizers.hpp>

#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace sparse_test {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using support::same;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

TEST_CASE("step decays the entries that are not stored, and lazy_step does not") {
  descent::GradientDescent<VectorXd> optimizer({.learning_rate = 0.1}, {.decoupled_decay = 0.5});
  Eigen::SparseVector<double> g(2);
  g.insert(0) = 1;
  VectorXd x{{1, 1}};
  optimizer.step(x, g);
  CHECK(x.isApprox(VectorXd{{0.85, 0.95}}, 1e-15));
  optimizer.lazy_step(x.setOnes(), g);
  CHECK_THAT(x[0], WithinRel(0.85, 1e-15));
  CHECK(x[1] == 1);
}

TEST_CASE("lazy_step clips by the norm of the stored entries") {
  Eigen::SparseVector<double> g(9);
  g.insert(2) = 30;
  g.insert(7) = 40;
  VectorXd x = VectorXd::Zero(9);
  descent::GradientDescent<VectorXd>({.learning_rate = 1}, {.clip_norm = 1}).lazy_step(x, 2 * g);
  CHECK(x.isApprox(VectorXd(g) / -50, 1e-15));
}

TEST_CASE("a sparse matrix in either order, compressed or not, gives the dense step") {
  const MatrixXd noise = support::Random().filled<MatrixXd>(71, 40);
  const MatrixXd dense = (noise.array() > 0.5).select(noise, 0);
  const auto check = [&](const auto& g) {
    descent::GradientDescent<MatrixXd> optimizer({.learning_rate = 1});
    MatrixXd x = MatrixXd::Zero(71, 40);
    optimizer.step(x, g);
    CHECK(same(x, -dense));
    optimizer.lazy_step(x, g);
    CHECK(same(x, -2 * dense));
  };
  Eigen::SparseMatrix<double> by_columns = dense.sparseView();
  check(by_columns);
  check(Eigen::SparseMatrix<double, Eigen::RowMajor>(by_columns));
  by_columns.reserve(Eigen::VectorXi::Constant(40, 2));
  REQUIRE_FALSE(by_columns.isCompressed());
  check(by_columns);
}

TEST_CASE("a bad sparse gradient is refused with nothing changed") {
  descent::GradientDescent<VectorXd> optimizer;
  VectorXd x = VectorXd::Zero(9);
  Eigen::SparseVector<double> g(9);
  g.insert(2) = 1;
  g.insert(7) = support::nan();
  CHECK_FALSE(optimizer.try_step(x, g));
  CHECK_THAT(support::error_from<descent::NonFiniteGradient>([&] { optimizer.lazy_step(x, g); }),
             ContainsSubstring("index 7"));
  CHECK_REJECTED("size 8", optimizer.lazy_step(x, Eigen::SparseVector<double>(8)));
  for (const int index : {1, 2, 9}) {
    g.innerIndexPtr()[1] = index;
    CHECK_REJECTED("indices must increase and stay below 9", optimizer.lazy_step(x, g));
  }
  CHECK(same(x, VectorXd::Zero(9)));
  CHECK(optimizer.steps() == 0);
}

TEMPLATE_TEST_CASE("an embedding column given twice is summed first", "", MatrixXd, RowMajor) {
  // The first step of AdaGrad is the sign of the gradient, so two steps would not add up to one.
  descent::AdaGrad<TestType> adagrad({.learning_rate = 1, .epsilon = 0});
  TestType table = TestType::Zero(2, 4);
  const std::vector<int> columns{3, 0, 3};
  const MatrixXd gradients{{4, -2, -2}, {1, 8, -5}};
  adagrad.lazy_step(table, columns, gradients);
  const MatrixXd expected{{1, 0, 0, -1}, {-1, 0, 0, 1}};
  CHECK(table.isApprox(expected, 1e-15));

  CHECK_REJECTED("column 4", adagrad.lazy_step(table, {3, 0, 4}, gradients));
  CHECK_REJECTED("column -1", adagrad.lazy_step(table, {3, 0, -1}, gradients));
  CHECK_REJECTED("shape 2 x 3", adagrad.lazy_step(table, {3, 0}, gradients));
  CHECK(table.isApprox(expected, 1e-15));
  CHECK(support::count_allocations([&] { adagrad.lazy_step(table, columns, gradients); }) == 0);
}

}  // namespace sparse_test
