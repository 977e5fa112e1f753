#include <array>
#include <cstddef>
#include <descent/descent.hpp>
#include <optional>

#include "internals/models.hpp"
#include "support/allocations.hpp"
#include "support/catch.hpp"

namespace allocation_test {
namespace {

using descent::Index;
using descent::Stop;
using models::Fit;
using support::count_allocations;
namespace detail = descent::detail;

constexpr std::array fits{Fit::plain, Fit::singular, Fit::valley, Fit::wrong};

template <class V>
typename V::Scalar bowl(const V& x, V& g) {
  return models::bowl(x.data(), g.data(), x.size());
}

/// None, and some that hold every other variable or so.
template <class V>
std::array<descent::Bounds<V>, 2> boxes(Index size) {
  auto upper = models::start<V>(size);
  for (Index i = 0; i < size; ++i) upper[i] = i % 2 == 0 ? 2 : 0.75;
  return {{{}, {-2, upper}}};
}

template <class T, int Size>
void check_lbfgs() {
  using V = Eigen::Vector<T, Size>;
  for (const auto& bounds : boxes<V>(Size)) {
    CAPTURE(Size, sizeof(T));
    descent::Result<V> result;
    CHECK(count_allocations([&] {
            result = descent::minimize(descent::LBFGS<V>(), bowl<V>, models::start<V>(Size),
                                       {.bounds = bounds});
          }) == 0);
    CHECK(result.converged());
  }
}

template <class T, int Size>
void check_rule() {
  using V = Eigen::Vector<T, Size>;
  for (const double l2 : {0.0, 0.1}) {
    CAPTURE(Size, sizeof(T), l2);
    descent::GradientDescent<V> rule({.learning_rate = 0.03}, {.l2 = l2});
    descent::Result<V> result;
    CHECK(count_allocations(
              [&] { result = descent::minimize(rule, bowl<V>, models::start<V>(Size)); }) == 0);
    CHECK(result.converged());
  }
}

template <class T, int Size, int Rows>
void check_fits() {
  using V = Eigen::Vector<T, Size>;
  for (const Fit fit : fits) {
    const auto residuals = [&](const V& x, Eigen::Vector<T, Rows>& r,
                               Eigen::Matrix<T, Rows, Size>& jacobian) {
      models::residuals(fit, x.data(), Size, r.data(), jacobian.data(), Rows);
    };
    for (const auto& bounds : boxes<V>(Size)) {
      for (const auto& loss : {descent::loss::squared(), descent::loss::soft_l1(1)}) {
        CAPTURE(Size, sizeof(T), fit, loss.is_robust());
        descent::FitResult<V> result;
        CHECK(count_allocations([&] {
                result = descent::least_squares(residuals, models::start<V>(Size),
                                                {.bounds = bounds, .loss = loss});
              }) == 0);
        if (fit != Fit::wrong) CHECK(result.converged());
      }
    }
  }
}

template <class T, int Size>
void check_hessian() {
  using V = Eigen::Vector<T, Size>;
  CAPTURE(Size, sizeof(T));
  V x;
  for (Index i = 0; i < Size; ++i) x[i] = 1;
  descent::SquareMatrix<V> hessian;
  descent::SquareMatrix<V> covariance;
  CHECK(count_allocations([&] {
          hessian = descent::hessian(bowl<V>, x);
          covariance = descent::covariance(bowl<V>, x);
        }) == 0);
  // The first row of the Hessian is 2, or 4, -2, 0, ...
  CHECK(hessian(0, 0) == Approx(Size == 1 ? 2 : 4).epsilon(1e-3));
  const T first = Size == 1 ? 2 * covariance(0) : (4 * covariance(0)) - (2 * covariance(1 % Size));
  CHECK(first == Approx(1).epsilon(1e-3));
}

// Each fixed size compiles anew, so each solver gets a few. The cases after these try every size.

TEST_CASE("LBFGS allocates nothing at a fixed size") {
  check_lbfgs<double, 1>();
  check_lbfgs<float, 7>();
  check_lbfgs<double, 24>();
}

TEST_CASE("A rule and its stopping test allocate nothing at a fixed size") {
  check_rule<float, 2>();
  check_rule<double, 3>();
}

TEST_CASE("least_squares allocates nothing at a fixed size") {
  check_fits<float, 7, 17>();
  check_fits<double, 24, 50>();
}

TEST_CASE("hessian and covariance allocate nothing at a fixed size") {
  check_hessian<double, 1>();
  check_hessian<float, 7>();
  check_hessian<double, 24>();
}

/// The workspace that a fixed size would get.
struct Lent : detail::StackWorkspace<std::size_t{1} << 17U> {
  explicit Lent(std::size_t bytes) {
    REQUIRE(bytes <= static_cast<std::size_t>(end - next));
    end = next + bytes;
  }
};

/// Makes the allocations that a dynamic size needs and a fixed one does not.
template <class Problem>
void warm_up(Problem& problem) {
  problem.iterate.value = problem.evaluate_iterate();
  problem.bind();
  problem.measure_iterate();
}

TEMPLATE_TEST_CASE("The workspace of the stopping test suffices at every size", "", float, double) {
  using T = TestType;
  using V = Eigen::VectorX<T>;
  models::Objective<T> f = models::dynamic_bowl<T>();
  for (Index size = 1; size <= detail::parameters_inside; ++size) {
    for (const auto& bounds : boxes<V>(size)) {
      CAPTURE(size);
      const descent::MinimizeOptions<V> options{.bounds = bounds};
      Lent workspace(detail::Termination<T>::workspace_bytes(size));
      detail::Problem<V, models::Objective<T>> problem(workspace, f, models::start<V>(size),
                                                       options);
      warm_up(problem);
      const detail::Segment<T> l2{.end = size, .l2 = 1};
      CHECK(count_allocations([&] {
              detail::Termination<T> termination(
                  problem, {.has_rate = true, .penalties = detail::Segments<T>{&l2, 1}});
              termination.decide(true);
              termination.diagnose(Stop::max_iterations);
            }) == 0);
      CHECK(problem.evaluations() > 1);
    }
  }
}

TEMPLATE_TEST_CASE("The workspace of the covariance suffices at every size", "", float, double) {
  using T = TestType;
  using V = Eigen::VectorX<T>;
  models::Objective<T> f = models::dynamic_bowl<T>();
  const descent::MinimizeOptions<V> options;
  for (Index size = 1; size <= detail::parameters_inside; ++size) {
    CAPTURE(size);
    Lent workspace(detail::MeasuredHessian<T>::workspace_bytes(size));
    detail::Problem<V, models::Objective<T>> problem(workspace, f, models::start<V>(size), options);
    warm_up(problem);
    Eigen::MatrixX<T> matrix(size, size);
    CHECK(count_allocations([&] {
            detail::MeasuredHessian<T>(problem, {matrix.data(), size}).write_inverse();
          }) == 0);
    CHECK(matrix(0, 0) > 0);
  }
}

template <class T>
Stop run_to_end(detail::LevenbergMarquardt<T>& search) {
  for (int i = 0; i < 1000; ++i) {
    if (search.converged()) return Stop::converged;
    if (const std::optional<Stop> stop = search.advance()) return *stop;
  }
  return Stop::max_iterations;
}

template <class T>
void check_fit_workspace(Fit fit, Index size, Index rows) {
  using V = Eigen::VectorX<T>;
  using Sum = detail::SumOfSquares<const models::Residuals<T>, V>;
  CAPTURE(fit, size, rows);
  const models::Residuals<T> residuals = models::dynamic_residuals<T>(fit, rows);
  Sum sum(residuals, {}, {});
  const descent::MinimizeOptions<V> options;
  Lent workspace(detail::Termination<T>::workspace_bytes(size) +
                 detail::LevenbergMarquardt<T>::workspace_bytes(size, rows));
  detail::Problem<V, Sum> problem(workspace, sum, models::start<V>(size), options);
  warm_up(problem);
  Eigen::MatrixX<T> covariance(size, size);
  V errors(size);
  std::array<bool, detail::parameters_inside> undetermined{};
  std::array<bool, detail::parameters_inside> at_bound{};
  detail::FitReport<T> report{
      false, errors.data(), undetermined.data(), at_bound.data(), {covariance.data(), size}};
  Stop stop = Stop::max_iterations;
  CHECK(count_allocations([&] {
          detail::LevenbergMarquardt<T> search(problem, sum.latest(), report);
          stop = run_to_end(search);
          search.diagnose(stop);
          search.finish();
        }) == 0);
  if (fit == Fit::wrong) {
    CHECK(report.wrong_column == 0);
  } else {
    // One singular variable has no effect at all.
    CHECK(stop == (fit == Fit::singular && size == 1 ? Stop::plateau : Stop::converged));
  }
}

TEMPLATE_TEST_CASE("The workspace of a fit suffices at every size", "", float, double) {
  for (Index size = 1; size <= detail::parameters_inside; ++size) {
    for (const Fit fit : fits) check_fit_workspace<TestType>(fit, size, (2 * size) + 1);
  }
  // More rows than one block holds.
  for (const Index size : {1, 3, 7}) check_fit_workspace<TestType>(Fit::wrong, size, 600);
}

}  // namespace
}  // namespace allocation_test
