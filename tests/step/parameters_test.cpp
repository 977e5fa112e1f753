// Every kind of x and g gives what a plain vector gives.

#include <descent/optimizers.hpp>
#include <vector>

#include "support/allocations.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace parameters_test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using support::same;
using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

MatrixXd random_matrix(Eigen::Index rows, Eigen::Index cols, std::uint64_t seed = 1) {
  return support::Random(seed).filled<MatrixXd>(rows, cols);
}

// Momentum shows any mix-up of entries, in x, g or the state, and with these numbers every product
// is exact: two steps by g move x by 1.25 g.
template <class V>
descent::Momentum<V> momentum() {
  return descent::Momentum<V>({.learning_rate = 0.5, .momentum = 0.5});
}

MatrixXd after_two_steps(const MatrixXd& x, const MatrixXd& g) { return x - (1.25 * g); }

bool close(const MatrixXd& a, const MatrixXd& b, double tolerance = 1e-15) {
  return a.rows() == b.rows() && a.cols() == b.cols() && support::all_finite(a) &&
         (a - b).cwiseAbs().maxCoeff() <= tolerance;
}

/// Steps the part of a matrix that `view` picks, which must change that part and no other.
template <class V, class View>
void check_view(const View& view, Eigen::Index rows = 9, Eigen::Index cols = 8) {
  MatrixXd x = random_matrix(rows, cols);
  MatrixXd g = random_matrix(rows, cols, 2);
  MatrixXd expected = x;
  view(expected) -= 1.25 * view(g);
  auto optimizer = momentum<V>();
  optimizer.step(view(x), view(g));
  optimizer.step(view(x), view(g).eval());
  CHECK(close(x, expected));
}

}  // namespace

TEMPLATE_TEST_CASE("plain types of any size, order and precision", "", Eigen::Vector2d,
                   Eigen::RowVectorXd, Eigen::ArrayXd, RowMajor, (Eigen::Matrix<float, 5, 7>),
                   (Eigen::Matrix<double, -1, 1, 0, 6, 1>), support::Vector<long double>) {
  using T = typename TestType::Scalar;
  const auto extent = [](Eigen::Index fixed) { return fixed == Eigen::Dynamic ? 6 : fixed; };
  support::Random random;
  auto x = random.filled<TestType>(extent(TestType::RowsAtCompileTime),
                                   extent(TestType::ColsAtCompileTime));
  const auto g = random.filled<TestType>(x.rows(), x.cols());
  const MatrixXd expected = after_two_steps(x.template cast<double>(), g.template cast<double>());
  auto optimizer = momentum<TestType>();
  const std::size_t first = support::count_allocations([&] { optimizer.step(x, g); });
  CHECK(support::count_allocations([&] { optimizer.step(x, g); }) == 0);
  if (TestType::SizeAtCompileTime != Eigen::Dynamic) CHECK(first == 0);
  CHECK(close(x.template cast<double>(), expected, std::max(1e-15, support::rounding<T>)));
}

TEMPLATE_TEST_CASE("one number", "", float, double, long double) {
  descent::Adam<TestType> adam({.learning_rate = 0.5, .epsilon = 1});
  TestType x = 3;
  CHECK(support::count_allocations([&] { adam.step(x, x); }) == 0);
  CHECK(std::abs(x - 2.625) <
        4 * support::rounding<std::conditional_t<sizeof x == 4, float, double>>);
  CHECK_FALSE(adam.try_step(x, static_cast<TestType>(support::infinity())));
  CHECK(adam.try_step(x, 1));
}

TEST_CASE("the allocation counter sees Eigen and the standard library") {
  if (!support::allocations_are_counted()) return;
  static VectorXd eigen;
  static std::vector<double> standard;
  CHECK(support::count_allocations([] { eigen.setOnes(eigen.size() + 99); }) == 1);
  CHECK(support::count_allocations([] { standard.reserve(standard.capacity() + 99); }) == 1);
}

TEST_CASE("views of a vector") {
  check_view<VectorXd>([](MatrixXd& m) { return m.col(2); });
  check_view<VectorXd>([](MatrixXd& m) { return m.col(2).segment(1, 5); });
  check_view<VectorXd>([](MatrixXd& m) { return m.row(2); });
  check_view<VectorXd>([](MatrixXd& m) { return m.row(1); }, 3, 5000);
  check_view<VectorXd>([](MatrixXd& m) { return m.block(2, 1, 1, 6); });
  check_view<VectorXd>([](MatrixXd& m) { return m.diagonal(); });
  check_view<VectorXd>([](MatrixXd& m) { return m.col(2).reverse(); });
  check_view<VectorXd>([](MatrixXd& m) { return m.col(2)(Eigen::seq(7, 1, -2)); });
  check_view<VectorXd>([](MatrixXd& m) { return m.col(2)(std::array{6, 0, 3}); });
  check_view<VectorXd>([](MatrixXd& m) { return Eigen::Ref<VectorXd>(m.col(3)); });
  check_view<Eigen::Vector2d>([](MatrixXd& m) { return m.row(1).tail(2); });
}

TEST_CASE("views of a matrix") {
  const auto inner = [](MatrixXd& m) { return m.block(1, 2, m.rows() - 2, m.cols() - 3); };
  check_view<MatrixXd>(inner);
  check_view<MatrixXd>(inner, 77, 70);
  check_view<RowMajor>(inner, 77, 70);
  check_view<MatrixXd>([](MatrixXd& m) { return m.middleCols(1, 3); });
  check_view<MatrixXd>([](MatrixXd& m) { return m.transpose(); });
  check_view<MatrixXd>([](MatrixXd& m) { return m.row(4); });
  check_view<MatrixXd>([](MatrixXd& m) { return m(Eigen::seq(0, 8, 2), Eigen::seq(1, 7, 3)); });
}

TEST_CASE("the columns of a block may end anywhere in a register") {
  const descent::InstructionSet widest = descent::instruction_set();
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
    for (Eigen::Index rows = 3; rows <= 26; ++rows) {
      INFO(descent::to_string(set) << ", " << rows << " rows");
      check_view<MatrixXd>([](MatrixXd& m) { return m.bottomRows(m.rows() - 1); }, rows + 1, 70);

      // A group that ends within a column, against the same step on adjacent entries.
      const MatrixXd g = random_matrix(rows, 5, 2);
      MatrixXd x = random_matrix(rows + 1, 5);
      MatrixXd adjacent = x.topRows(rows);
      const descent::Group group{.block = {"part", 1, (2 * rows) + 1}, .rate_scale = 0.5};
      descent::Momentum<MatrixXd> optimizer({}, {.l2 = 0.25, .groups = {group}});
      descent::Momentum<MatrixXd>(optimizer).step(adjacent, g);
      optimizer.step(x.topRows(rows), g);
      CHECK(close(x.topRows(rows), adjacent));
    }
  }
  descent::set_instruction_set(widest);
}

TEST_CASE("a long x may start and end anywhere in a register") {
  const descent::InstructionSet widest = descent::instruction_set();
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    descent::set_instruction_set(set);
    for (Eigen::Index first = 0; first < 8; ++first) {
      for (Eigen::Index size = 300; size < 308; ++size) {
        INFO(descent::to_string(set) << ", " << size << " entries from " << first);
        // Small whole numbers and powers of two, so that nothing is rounded.
        const VectorXd g = VectorXd::LinSpaced(size, 1, static_cast<double>(size));
        VectorXd all = VectorXd::Ones(320);
        descent::Momentum<VectorXd> optimizer(
            {.learning_rate = 1, .momentum = 0.5},
            {.groups = {{.block = {"front", 0, 150}, .rate_scale = 0.5}}});
        for (int i = 0; i < 2; ++i) optimizer.step(all.segment(first, size), g);

        VectorXd expected = VectorXd::Ones(320);
        expected.segment(first, size) -= 2.5 * g;
        expected.segment(first, 150) += 1.25 * g.head(150);
        CHECK(all == expected);
      }
    }
  }
  descent::set_instruction_set(widest);
}

TEST_CASE("a map over a std::vector") {
  std::vector<double> x{1, 2, 3};
  const std::vector<double> g{2, 4, 8};
  momentum<VectorXd>().step(VectorXd::Map(x.data(), 3), VectorXd::Map(g.data(), 3));
  CHECK(x == std::vector<double>{0, 0, -1});
}

TEST_CASE("g may lie the other way, or in the other storage order") {
  const MatrixXd g = random_matrix(5, 3, 2);
  MatrixXd x = random_matrix(5, 3);
  const MatrixXd expected = after_two_steps(x, g);
  VectorXd column = x.col(0);
  auto for_matrix = momentum<MatrixXd>();
  for_matrix.step(x, RowMajor(g));
  for_matrix.step(x, RowMajor(g) * 1);
  CHECK(close(x, expected));
  auto for_vector = momentum<VectorXd>();
  for_vector.step(column, g.col(0).transpose());
  for_vector.step(column, g.col(0).transpose() * 1);
  CHECK(close(column, expected.col(0)));
}

TEST_CASE("g may read x") {
  const MatrixXd start = random_matrix(70, 70);
  const auto check = [&](const auto& gradient) {
    MatrixXd x = start;
    momentum<MatrixXd>().step(x, gradient(x));
    CHECK(close(x, start - (0.5 * gradient(start)), 1e-13));
  };
  check([](const MatrixXd& x) { return Eigen::Ref<const MatrixXd>(x); });
  check([](const MatrixXd& x) { return x.transpose(); });
  check([](const MatrixXd& x) { return 2 * x.reverse(); });
  check([](const MatrixXd& x) { return x * x; });

  MatrixXd blocks = start;
  momentum<MatrixXd>().step(blocks.block(0, 1, 3, 3), blocks.block(0, 0, 3, 3));
  CHECK(close(blocks.block(0, 1, 3, 3), start.block(0, 1, 3, 3) - (0.5 * start.block(0, 0, 3, 3))));

  VectorXd shifted = start.col(0);
  momentum<VectorXd>().step(shifted.tail(69), shifted.head(69));
  CHECK(close(shifted.tail(69), start.col(0).tail(69) - (0.5 * start.col(0).head(69))));
}

TEST_CASE("a refused step leaves a view as it was") {
  const MatrixXd start = random_matrix(3, 5000);
  MatrixXd x = start;
  VectorXd g = VectorXd::Ones(5000);
  g[4990] = support::nan();
  auto optimizer = momentum<VectorXd>();
  CHECK_FALSE(optimizer.try_step(x.row(1).reverse(), g));
  try {
    optimizer.step(x.row(1), g);
    FAIL("the step was taken");
  } catch (const descent::NonFiniteGradient& error) {
    CHECK(error.index() == 4990);
  }
  CHECK(same(x, start));
}

TEST_CASE("a wrong shape is refused") {
  MatrixXd x = MatrixXd::Zero(2, 3);
  MatrixXd transposed = MatrixXd::Ones(3, 2);
  auto optimizer = momentum<MatrixXd>();
  CHECK_REJECTED("shape 3 x 2, but must have shape 2 x 3", optimizer.step(x, transposed));
  optimizer.step(x, x);
  CHECK_REJECTED("reset()", optimizer.step(transposed, transposed));
  CHECK_REJECTED("shape 2 x 3", momentum<VectorXd>().step(x, x));
  VectorXd three = VectorXd::Ones(3);
  CHECK_REJECTED("size 3, but must have size 2", momentum<Eigen::Vector2d>().step(three, three));
  CHECK(x.isZero(0));
}

TEST_CASE("an optimizer that was moved from says so, and reset revives it") {
  VectorXd x = VectorXd::Ones(9);
  auto first = momentum<VectorXd>();
  first.step(x, VectorXd(x));
  auto second = std::move(first);
  second.step(x, VectorXd::Ones(9));
  CHECK(x[8] == -0.25);
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_REJECTED("moved from", first.step(x, x));
  first.reset();
  first.step(x, x);
  // NOLINTEND(bugprone-use-after-move)
  CHECK(x[8] == -0.125);
}

}  // namespace parameters_test
