// What `remember` can keep.

#include <Eigen/Geometry>
#include <Eigen/SparseCore>
#include <complex>
#include <descent/checkpoint.hpp>
#include <random>
#include <sstream>

#include "support/errors.hpp"

namespace state_test {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The least that `save` takes, around any state.
template <class State>
struct Holder {
  using Parameters = double;
  State state;

  static void step(double& /*x*/, double /*g*/) {}
  static void reset() {}
  void remember(const descent::StateVisitor& keep) { keep(state); }
};

template <class From, class To>
To loaded(const From& saved, const To& before) {
  std::stringstream file;
  double x = 0;
  descent::save(file, Holder<From>{saved}, x);
  Holder<To> holder{before};
  descent::load(file, holder, x);
  return holder.state;
}

template <class From, class To>
std::string refusal(const From& saved, const To& before) {
  return support::error_from<descent::CheckpointError>([&] { loaded(saved, before); });
}

struct Entry {
  std::string name;
  std::optional<VectorXd> point;

  bool operator==(const Entry&) const = default;
  void remember(const auto& keep) {
    keep(name);
    keep(point);
  }
};

}  // namespace

TEST_CASE("a dense Eigen object comes back with its own shape, an empty one too") {
  CHECK(loaded(VectorXd(), VectorXd{{1, 2}}).size() == 0);
  CHECK(loaded(MatrixXd(0, 4), MatrixXd{{1}}).cols() == 4);
  const MatrixXd matrix{{1, 2, 3}, {4, 5, 6}};
  CHECK(loaded(matrix, MatrixXd{{0}}) == matrix);
  using Rows = Eigen::Array<int, Eigen::Dynamic, 3, Eigen::RowMajor>;
  CHECK((loaded(Rows(matrix.cast<int>()), Rows()) == matrix.cast<int>().array()).all());
  const Eigen::RowVector2cf complex(std::complex(1.F, 2.F), std::complex(3.F, 4.F));
  CHECK(loaded(complex, Eigen::RowVector2cf(0, 0)) == complex);

  VectorXd storage{{0, 0}};
  loaded(VectorXd{{1, 2}}, Eigen::Map<VectorXd>(storage.data(), 2));
  CHECK(storage == VectorXd{{1, 2}});
}

TEST_CASE("so do sparse matrices and Eigen's geometry") {
  const MatrixXd dense{{0, 2, 0}, {4, 0, 6}};
  const Eigen::SparseMatrix<double> sparse = dense.sparseView();
  CHECK(MatrixXd(loaded(sparse, Eigen::SparseMatrix<double>(9, 9))) == dense);
  CHECK(loaded(sparse, Eigen::SparseMatrix<double>()).isCompressed());  // as Eigen's solvers need
  const Eigen::SparseVector<double> row = sparse.row(1).transpose();
  CHECK(VectorXd(loaded(row, Eigen::SparseVector<double>())) == dense.row(1).transpose());
  const Eigen::Quaterniond turn(0.5, 0.5, -0.5, 0.5);
  CHECK(loaded(turn, Eigen::Quaterniond::Identity()) == turn);
  CHECK(loaded(Eigen::Isometry3d(turn), Eigen::Isometry3d::Identity()).linear() == turn.matrix());
}

TEMPLATE_TEST_CASE("a standard random engine goes on with the same numbers", "", std::mt19937,
                   std::mt19937_64, std::minstd_rand, std::ranlux48, std::knuth_b) {
  TestType engine(5);
  std::normal_distribution<double> normal;
  normal(engine);  // it may now hold a spare number
  TestType resumed = loaded(engine, TestType());
  auto resumed_normal = loaded(normal, std::normal_distribution<double>());
  for (int i = 0; i < 5; ++i) CHECK(resumed_normal(resumed) == normal(engine));
}

TEST_CASE("lists and classes nest") {
  const std::vector<Entry> entries{{"first", VectorXd{{1, 2}}}, {"", std::nullopt}};
  CHECK(loaded(entries, std::vector<Entry>(5, entries[0])) == entries);
  CHECK(loaded(std::array{true, false}, std::array{false, true}) == std::array{true, false});
}

TEST_CASE("state of another type is refused, and both are named") {
  CHECK_THAT(refusal(1.0, std::int64_t{1}),
             ContainsSubstring("real array") && ContainsSubstring("integer array"));
  CHECK_THAT(refusal(VectorXd{{1, 2}}, Eigen::Vector3d(0, 0, 0)), ContainsSubstring("size 2"));
  CHECK_THAT(refusal(VectorXd(), Eigen::Vector3d(0, 0, 0)), ContainsSubstring("size 0"));
  CHECK_THAT(refusal(Entry{"name", {}}, std::string()),
             ContainsSubstring("there, but nothing here"));
  CHECK_THAT(refusal(std::string(), Entry{}), ContainsSubstring("nothing there"));
}

}  // namespace state_test
