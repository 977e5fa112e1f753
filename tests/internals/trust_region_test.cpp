#include <algorithm>
#include <cmath>
#include <descent/solvers/least_squares/trust_region.hpp>
#include <vector>

#include "internals/exact.hpp"
#include "support/catch.hpp"

namespace trust_region_test {
namespace {

using descent::Index;
using exact::Matrix;
namespace detail = descent::detail;

/// The model |r + J s|², whose columns differ in size by up to 2¹⁶.
struct Linear {
  Linear(support::Random& random, Index size)
      : jacobian(exact::random_matrix(random, (4 * size) + 3, size)),
        r(exact::random_matrix(random, jacobian.rows(), 1)) {
    for (Index j = 0; j < size; ++j) {
      const long double unit = std::ldexp(1.0L, random.below(17) - 8);
      for (Index i = 0; i < r.size(); ++i) jacobian(i, j) *= unit;
    }
  }

  [[nodiscard]] Matrix residuals(const Matrix& s) const { return r + exact::times(jacobian, s); }
  [[nodiscard]] long double decrease(const Matrix& s) const {
    return r.squaredNorm() - residuals(s).squaredNorm();
  }
  [[nodiscard]] Matrix half_gradient(const Matrix& s) const {
    return exact::times(exact::transposed(jacobian), residuals(s));
  }
  [[nodiscard]] Matrix zero() const { return Matrix::Zero(jacobian.cols(), 1); }
  [[nodiscard]] Matrix gauss_newton() const {
    return -exact::solve(exact::gram(jacobian), half_gradient(zero()));
  }
  /// Dᵖv, where D holds the norms of the columns.
  [[nodiscard]] Matrix scaled(Matrix v, int power = 1) const {
    for (Index j = 0; j < v.size(); ++j) v(j) *= std::pow(jacobian.col(j).norm(), power);
    return v;
  }
  /// The first radius is |D x|, so this x sets it.
  [[nodiscard]] Matrix point_for(long double radius) const {
    Matrix x = zero();
    x(0) = static_cast<float>(radius / jacobian.col(0).norm());
    return x;
  }

  Matrix jacobian;
  Matrix r;
};

/// A trust region that has started at x.
template <class T>
class Started {
 public:
  Started(const Linear& linear, const Matrix& x, const Matrix& lower = {}, const Matrix& upper = {})
      : size_(x.size()),
        x_(narrowed(x)),
        g_(x_),
        lower_(narrowed(lower)),
        upper_(narrowed(upper)),
        block_(heap_, linear.r.size(), size_ + 1),
        model_(heap_, block_, size_),
        region_(heap_, model_, box()) {
    const std::vector<T> r = narrowed(linear.r);
    const std::vector<T> jacobian = narrowed(linear.jacobian);
    const detail::DenseResiduals<T> at{{r.data(), linear.r.size(), size_}, jacobian.data()};
    REQUIRE(model_.factor(at, 1, box(), x_.data()));
    model_.gradient(g_.data());
    region_.start_at(x_.data(), g_.data());
  }

  detail::TrustRegion<T>* operator->() { return &region_; }

  [[nodiscard]] Matrix step() const { return widened(region_.step()); }
  [[nodiscard]] Matrix destination() const {
    std::vector<T> to = x_;
    region_.move(to.data());
    return widened(to.data());
  }

 private:
  static std::vector<T> narrowed(const Matrix& a) {
    std::vector<T> entries(static_cast<std::size_t>(a.size()));
    for (Index i = 0; i < a.size(); ++i) entries.data()[i] = static_cast<T>(a(i));
    return entries;
  }
  [[nodiscard]] Matrix widened(const T* entries) const {
    Matrix column(size_, 1);
    std::copy_n(entries, size_, column.data());
    return column;
  }
  [[nodiscard]] detail::Box<T> box() const {
    if (lower_.empty()) return {};
    return {{lower_.data(), ~Index{0}}, {upper_.data(), ~Index{0}}};
  }

  Index size_;
  std::vector<T> x_;
  std::vector<T> g_;
  std::vector<T> lower_;
  std::vector<T> upper_;
  detail::Workspace heap_;
  detail::RowBlock<T> block_;
  detail::LinearModel<T> model_;
  detail::TrustRegion<T> region_;
};

/// Relative to |r|. With its columns scaled, J has a condition below 4.
template <class T>
constexpr long double tolerance = 32 * exact::epsilon<T>;

template <class T>
void check_prediction(const Linear& linear, Started<T>& region) {
  CHECK(std::abs(region->predicted_decrease() - linear.decrease(region.step())) <=
        tolerance<T> * linear.r.squaredNorm());
}

TEMPLATE_TEST_CASE("The trust region starts with the Gauss-Newton step", "", float, double) {
  support::Random random(1);
  for (const Index size : {1, 2, 3, 9, 20}) {
    CAPTURE(size);
    const Linear linear(random, size);
    Started<TestType> region(linear, linear.point_for(100 * linear.r.norm()));
    const Matrix step = region.step();
    CHECK(linear.scaled(step - linear.gauss_newton()).norm() <=
          tolerance<TestType> * linear.r.norm());
    check_prediction(linear, region);

    region->restrict();
    CHECK(support::same(region.step(), step));
  }
}

TEMPLATE_TEST_CASE("A restricted step solves the damped normal equations at the radius", "", float,
                   double) {
  support::Random random(2);
  for (const Index size : {1, 2, 3, 9, 20}) {
    const Linear linear(random, size);
    for (const long double share : {0.8L, 0.1L, 0.01L}) {
      CAPTURE(size, share);
      const long double radius = share * linear.scaled(linear.gauss_newton()).norm();
      Started<TestType> region(linear, linear.point_for(radius));
      region->restrict();
      check_prediction(linear, region);

      // With u = D s, the equations are D⁻¹J'(r + J s) + λu = 0. Moré allows 10% off the radius.
      const Matrix u = linear.scaled(region.step());
      const Matrix slope = linear.scaled(linear.half_gradient(region.step()), -1);
      const long double damping = -exact::times(exact::transposed(u), slope)(0) / u.squaredNorm();
      CHECK(damping > 0);
      CHECK(Matrix(slope + (damping * u)).norm() <= tolerance<TestType> * linear.r.norm());
      CHECK(std::abs((u.norm() / radius) - 1) <= 0.1L);
    }
  }
}

TEST_CASE("The radius shrinks after a poor step, and grows after a good one") {
  support::Random random(3);
  const Linear linear(random, 4);
  const auto growth_after = [&](double ratio) {
    Started<double> region(linear,
                           linear.point_for(linear.scaled(linear.gauss_newton()).norm() / 10));
    region->restrict();
    const long double before = linear.scaled(region.step()).norm();
    region->update_radius(ratio);
    region->restrict();
    return linear.scaled(region.step()).norm() / before;
  };
  CHECK(growth_after(-2) < growth_after(0.1));
  CHECK(growth_after(0.1) < 0.9L);
  CHECK(std::abs(growth_after(0.5) - 1) <= 0.1L);
  CHECK(growth_after(1) > 1.1L);
}

TEMPLATE_TEST_CASE("A step under bounds stays inside, and lowers the model", "", float, double) {
  support::Random random(4);
  int on_bounds = 0;
  for (int round = 0; round < 200; ++round) {
    CAPTURE(round);
    const Index size = 1 + (round % 7);
    Linear linear(random, size);
    // Nearly parallel columns make it wrong to simply clip the step.
    for (Index i = 0; round % 2 == 1 && i < linear.jacobian.size(); ++i) {
      linear.jacobian(i) = static_cast<float>(1 + random.between(0, 0.25));
    }
    const Matrix reach = linear.gauss_newton();
    const Matrix x = linear.point_for(random.between(0.1, 3) * linear.scaled(reach).norm());
    Matrix lower = x;
    Matrix upper = x;
    for (Index j = 0; j < size; ++j) {
      // A third of the bounds touch x.
      const auto room = [&] { return std::max(random.between(-1, 2), 0.0) * std::abs(reach(j)); };
      lower(j) = static_cast<float>(x(j) - room());
      upper(j) = static_cast<float>(x(j) + room());
    }
    Started<TestType> region(linear, x, lower, upper);
    region->restrict();
    const Matrix to = region.destination();
    const Matrix slope = linear.half_gradient(linear.zero());
    bool can_descend = false;
    for (Index j = 0; j < size; ++j) {
      CHECK((lower(j) <= to(j) && to(j) <= upper(j)));
      CHECK(std::abs(to(j) - x(j) - region.step()(j)) <=
            4 * exact::epsilon<TestType> * (std::abs(x(j)) + std::abs(to(j))));
      on_bounds += to(j) != x(j) && (to(j) == lower(j) || to(j) == upper(j)) ? 1 : 0;
      can_descend = can_descend || x(j) != (slope(j) > 0 ? lower(j) : upper(j));
    }
    CHECK(linear.decrease(region.step()) >= 0);
    CHECK((region->predicted_decrease() > 0) == can_descend);
    if (round % 2 == 0) check_prediction(linear, region);
  }
  CHECK(on_bounds > 50);
}

TEMPLATE_TEST_CASE("With a singular Jacobian the step gains all, and stays short", "", float,
                   double) {
  support::Random random(5);
  for (const long double multiple : {0.0L, 1.0L, -4.0L}) {
    CAPTURE(multiple);
    const Linear regular(random, 3);
    Linear linear = regular;
    linear.jacobian.resize(regular.r.size(), 4);
    for (Index i = 0; i < regular.r.size(); ++i) {
      for (Index j = 0; j < 3; ++j) linear.jacobian(i, j) = regular.jacobian(i, j);
      linear.jacobian(i, 3) = multiple * regular.jacobian(i, 1);
    }
    Started<TestType> region(linear, linear.zero());
    const Matrix best = regular.gauss_newton();
    CHECK_FALSE(region->is_regular());
    CHECK(regular.decrease(best) - linear.decrease(region.step()) <=
          tolerance<TestType> * linear.r.squaredNorm());
    // Two equal columns that share their part of the step shorten it.
    CHECK(linear.scaled(region.step()).norm() <=
          regular.scaled(best).norm() * (1 + tolerance<TestType>));
    if (multiple == 0) CHECK(region.step()(3) == 0);
    check_prediction(linear, region);
  }
}

}  // namespace
}  // namespace trust_region_test
