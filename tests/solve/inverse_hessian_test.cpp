// The compact form against BFGS as the textbooks write it, with whole matrices.

#include "solve/problems.hpp"
#include "support/catch.hpp"

namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Model = descent::detail::InverseHessian<double, Eigen::Dynamic>;

MatrixXd hessian_of(const Model& model) {
  const Eigen::Index size = model.passes().size();
  MatrixXd hessian = MatrixXd::Zero(size, size);
  for (Eigen::Index i = 0; i < size; ++i) hessian(i, i) = 1 / model.diagonal()[i];
  for (Eigen::Index j = 0; j < model.pairs().count; ++j) {
    const VectorXd s = VectorXd::Map(model.pairs().s(j), size);
    const VectorXd y = VectorXd::Map(model.pairs().y(j), size);
    const VectorXd bs = hessian * s;
    hessian += (y * y.transpose() / y.dot(s)) - (bs * bs.transpose() / bs.dot(s));
  }
  return hessian;
}

TEST_CASE("Steps minimize the BFGS model, over all variables or over the free ones") {
  const Eigen::Index size = GENERATE(3, 21);
  support::Random random;
  Model model;
  model.resize(size, GENERATE(2, 12));
  using Subspace = descent::detail::Subspace<double, Eigen::Dynamic>;
  VectorXd history(Model::cells_for(size, model.capacity()));
  VectorXd products(Subspace::cells_for(size, model.capacity()));
  model.attach(history.data());
  model.restart([&](double* diagonal) { std::fill_n(diagonal, size, 1); });
  Subspace subspace;
  subspace.attach(products.data(), size, model.capacity());
  descent::detail::Workspace heap;
  descent::detail::Direction<double, Eigen::Dynamic> direction(heap, model, subspace, {});
  VectorXd chosen = VectorXd::Ones(size);
  const VectorXd zero = VectorXd::Zero(size);
  const VectorXd stiffness = VectorXd::LinSpaced(size, 1, 30);

  for (int pair = 0; pair < 40; ++pair) {
    const auto s = random.filled<VectorXd>(size);
    const VectorXd y = stiffness.cwiseProduct(s) + (0.3 * s.cwiseAbs2());
    model.update({{zero.data(), zero.data()}, {s.data(), y.data()}, {}}, pair % 3 == 0);
    const MatrixXd hessian = hessian_of(model);
    const auto g = random.filled<VectorXd>(size);
    const descent::detail::PointView<double> point{zero.data(), g.data()};

    VectorXd free = VectorXd::Ones(size);
    auto d = random.filled<VectorXd>(size);
    const VectorXd given = d;
    if (pair % 2 == 0) {
      direction.find(point);
      d = VectorXd::Map(direction.d(), size);
    } else {
      // One variable changes sides, which updates the products, or many do.
      for (int k = 0; k < (pair % 8 == 1 ? size : 1); ++k) {
        double& entry = chosen[random.below(static_cast<int>(size))];
        entry = 1 - entry;
      }
      free = chosen;
      subspace.step(model, g.data(), free.data(), d.data());
    }
    CHECK(free.cwiseProduct((hessian * d) + g).norm() < 1e-10);
    CHECK(((1 - free.array()) * (d - given).array() == 0).all());
  }
}

TEST_CASE("On a large quadratic few pairs are kept, and the steps stay those of the model") {
  constexpr Eigen::Index size = 100;
  Model model;
  model.resize(size, 10);
  VectorXd history(Model::cells_for(size, model.capacity()));
  model.attach(history.data());
  model.restart([&](double* diagonal) { std::fill_n(diagonal, size, 0.3); });
  descent::detail::Subspace<double, Eigen::Dynamic> unused;
  descent::detail::Workspace heap;
  descent::detail::Direction<double, Eigen::Dynamic> direction(heap, model, unused, {});
  const auto gradient = [](const VectorXd& x) {
    VectorXd g = 2 * x;
    g.head(size - 1) -= x.tail(size - 1);
    g.tail(size - 1) -= x.head(size - 1);
    return g;
  };
  auto x = support::Random().filled<VectorXd>(size);
  for (int step = 0; step < 30; ++step) {
    const VectorXd g = gradient(x);
    direction.find({x.data(), g.data()});
    const VectorXd d = VectorXd::Map(direction.d(), size);
    CHECK(((hessian_of(model) * d) + g).norm() < 1e-10 * g.norm());
    const VectorXd next = x + d;
    const VectorXd next_g = gradient(next);
    model.update({{x.data(), g.data()}, {next.data(), next_g.data()}, {}}, true);
    x = next;
  }
  CHECK(model.pairs().count == 3);
}

}  // namespace
