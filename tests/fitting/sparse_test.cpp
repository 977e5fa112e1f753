// Sparse fits. Their expected values are those of the dense fit, which shares no linear algebra.

#include <Eigen/Cholesky>
#include <cstdlib>
#include <descent/sparse.hpp>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#include "fitting/decay.hpp"
#include "pose_graph.hpp"
#include "support/errors.hpp"

namespace sparse_test {

using namespace fitting;
using descent::Index;
using descent::Stop;
using Eigen::MatrixXf;
using Eigen::VectorXf;

namespace {

using Sparse = Eigen::SparseMatrix<double>;
using SparseResiduals = std::function<void(const VectorXd&, VectorXd&, Sparse&)>;
using Options = descent::LeastSquaresOptions<VectorXd>;
using Fit = descent::SparseFitResult<VectorXd>;
using Duals = descent::DualParameters<VectorXd>;
using Dual = descent::Dual<VectorXd>;
using Functor = std::function<Duals(const Duals&)>;

Fit sparse_fit(const SparseResiduals& f, const VectorXd& start, const Options& options = {}) {
  return descent::least_squares(f, start, options);
}

Fit taped_fit(const Functor& f, const VectorXd& start, const Options& options = {}) {
  return descent::least_squares(descent::sparse_autodiff(f), start, options);
}

descent::FitResult<VectorXd> dense_fit(const SparseResiduals& f, const VectorXd& start,
                                       const Options& options = {}) {
  const Residuals dense = [&](const VectorXd& p, VectorXd& r, MatrixXd& jacobian) {
    Sparse sparse;
    f(p, r, sparse);
    jacobian = sparse;
  };
  return descent::least_squares(dense, start, options);
}

descent::SparseFitResult<VectorXf> linear_fit(const Eigen::SparseMatrix<float>& a,
                                              const VectorXf& y) {
  const auto f = [&](const VectorXf& p, VectorXf& r, Eigen::SparseMatrix<float>& jacobian) {
    r = (a * p) - y;
    jacobian = a;
  };
  return descent::least_squares(f, VectorXf(VectorXf::Ones(a.cols())));
}

/// Whether both are finite and within `tolerance`, or are the same infinity or NaN.
bool agree(double a, double b, double tolerance) {
  if (support::finite(a) && support::finite(b)) return std::abs(a - b) <= tolerance;
  return descent::detail::is_nan(a) == descent::detail::is_nan(b) && !support::finite(a) &&
         !support::finite(b);
}

/// `accuracy` is that of the errors, relative to them.
void check_same(const Fit& fit, const descent::FitResult<VectorXd>& dense, double accuracy = 1e-4) {
  INFO("sparse: " << static_cast<const descent::Result<VectorXd>&>(fit));
  INFO("dense: " << static_cast<const descent::Result<VectorXd>&>(dense));
  REQUIRE(dense.converged());
  REQUIRE(fit.converged());
  REQUIRE_THAT(fit.value, WithinAbs(dense.value, (1e-3 * accuracy * dense.value) + 1e-20));
  REQUIRE(fit.degrees_of_freedom == dense.degrees_of_freedom);
  for (Index j = 0; j < fit.x.size(); ++j) {
    const double error = dense.standard_errors[j];
    INFO(j << ": " << fit.x[j] << " ± " << fit.standard_errors[j] << " for " << dense.x[j] << " ± "
           << error);
    REQUIRE(fit.undetermined[j] == dense.undetermined[j]);
    REQUIRE(agree(fit.standard_errors[j], error, accuracy * error));
    if (support::finite(error)) REQUIRE(agree(fit.x[j], dense.x[j], 100 * accuracy * error));
  }
  const descent::Indices chosen{fit.x.size() - 1, 0, fit.x.size() / 2};
  const MatrixXd block = fit.covariance_of(chosen);
  const MatrixXd expected = dense.covariance_of(chosen);
  for (Index k = 0; k < block.size(); ++k) {
    const double scale = std::sqrt(expected(k % 3, k % 3) * expected(k / 3, k / 3));
    REQUIRE(agree(block(k), expected(k), support::finite(scale) ? 2 * accuracy * scale : 0));
  }
}

enum Feature : unsigned {
  weighted = 1,
  robust = 2,
  bounded = 4,
  with_fixed = 8,
  dense_row = 16,
  dense_column = 32,
  mixed_units = 64,
  branching = 128,
  redundant = 256,  // two parameters act only through their sum
  nearly_redundant = 512,
  unused = 1024,
};

/// Each residual is a sum of terms a z + sin(z) / 16, with z a parameter in its unit.
struct RandomFit {
  struct Term {
    Index row;
    Index column;
    double slope;
    bool is_linear = false;
    bool is_hinged = false;  ///< it adds z² beyond 0, and has no entry before
  };

  RandomFit(std::uint64_t seed, unsigned features, int size) : units(VectorXd::Ones(size)) {
    support::Random random(seed);
    const auto has = [&](Feature feature) { return (features & feature) != 0; };
    const bool has_twin = has(redundant) || has(nearly_redundant);
    const int used = size - (has(unused) ? 1 : 0) - (has_twin ? 1 : 0);
    const Index rows = (3 * Index{used}) + 4;
    for (Index i = 0; i < rows; ++i) {
      const Index own = i % used;
      terms.push_back({i, own, random.between(2, 4)});
      for (int k = random.below(3); k > 0; --k)
        terms.push_back({i, (own + 1 + random.below(8)) % used, random.between(-1, 1)});
      if (has(dense_column)) terms.push_back({i, 1, random.between(-1, 1)});
      if (has(branching)) terms.push_back({i, random.below(used), 0.05, false, true});
    }
    for (Index j = 0; has(dense_row) && j < used; ++j)
      terms.push_back({5, j, random.between(-1, 1)});
    const double gap = has(redundant) ? 0 : std::pow(10.0, -random.between(4, 9));
    for (std::size_t k = 0, count = terms.size(); has_twin && k < count; ++k) {
      if (terms[k].column != 0) continue;
      terms[k] = {terms[k].row, 0, terms[k].slope, true};
      terms.push_back(
          {terms[k].row, used, terms[k].slope * (1 + (gap * random.between(-1, 1))), true});
    }
    for (Index j = 0; has(mixed_units) && j < size; ++j)
      units[j] = std::pow(10.0, random.between(-6, 6));

    const VectorXd truth = random.filled<VectorXd>(size).cwiseProduct(units);
    y = VectorXd::Zero(rows);
    VectorXd exact;
    Sparse jacobian;
    (*this)(truth, exact, jacobian);
    y = exact + (0.05 * random.filled<VectorXd>(rows));
    start = random.filled<VectorXd>(size).cwiseProduct(units);
    if (has(weighted)) {
      options.weights = random.filled<VectorXd>(rows).array() + 1.5;
      options.weights[2] = 0;
      y[2] = support::nan();
      options.absolute_sigma = random.below(2) == 0;
    }
    if (has(robust)) {
      options.loss = descent::loss::soft_l1(0.1);
      y[3] += 5;
    }
    if (has(bounded)) {
      VectorXd limit = 0.7 * units;
      if (has_twin) limit[0] = limit[used] = support::infinity();
      options.bounds = {-limit, limit};
      start *= 0.7;
    }
    if (has(with_fixed)) {
      start[2] = 0.7 * truth[2];
      options.fixed = {2};
    }
  }

  void operator()(const VectorXd& p, VectorXd& r, Sparse& jacobian) const {
    r = -y;
    std::vector<Eigen::Triplet<double, Index>> entries;
    for (const auto& [row, column, slope, is_linear, is_hinged] : terms) {
      const double z = p[column] / units[column];
      if (is_hinged && z <= 0) continue;
      const double wave = is_linear || is_hinged ? 0 : 1.0 / 16;
      r[row] += (slope * z * (is_hinged ? z : 1)) + (wave * std::sin(z));
      entries.emplace_back(
          row, column, ((slope * (is_hinged ? 2 * z : 1)) + (wave * std::cos(z))) / units[column]);
    }
    jacobian.resize(r.size(), p.size());
    jacobian.setFromTriplets(entries.begin(), entries.end());
  }

  std::vector<Term> terms;
  VectorXd units;
  VectorXd y;
  VectorXd start;
  Options options;
};

/// Set DESCENT_TEST_ROUNDS in the environment to draw more problems.
unsigned rounds() {
  const char* const text = std::getenv("DESCENT_TEST_ROUNDS");
  return text == nullptr ? 1 : static_cast<unsigned>(std::stoi(text));
}

VectorXd as_vector(const std::vector<double>& v) { return VectorXd::Map(v.data(), std::ssize(v)); }

/// The differences along a chain, and then whatever `last` returns.
Functor chain_with(const std::function<Dual(const Duals&)>& last) {
  return [=](const Duals& p) {
    Duals r((2 * p.size()) - 1);
    for (Index i = 0; i + 1 < r.size(); ++i)
      r[i] = p[(i / 2) + 1] - p[i / 2] - std::sin(static_cast<double>(i));
    r[r.size() - 1] = last(p);
    return r;
  };
}

/// Thousands of results that each have a few operations of their own, which make a tape of several
/// windows. The last parameter chooses what else happens halfway.
struct LongFunction {
  enum Twist : std::uint8_t {
    none,
    other_variable,
    more_operations,
    early_number,
    late_row,
    dense_row,
    branch_point,
    exception,
    count
  };
  static constexpr Index size = 12;

  template <class X>
  X operator()(const X& p) const {
    using std::exp, std::sin, std::sqrt;
    using T = typename X::Scalar;
    ++*calls;
    const auto has = [&](Twist twist) { return p[size] == static_cast<double>(twist); };
    const T early = p[0] * p[1];
    X r(6000);
    for (Index i = 0; i < r.size(); i += 3) {
      const bool is_halfway = i == r.size() / 2;
      const Index j = (i + (is_halfway && has(other_variable) ? 1 : 0)) % (size - 1);
      const T shared = sin((p[j] * p[j + 1]) + p[i % 7]);
      r[i] = (shared * p[i % 5]) + p[j];
      r[i + 1] = exp((shared * shared) - p[2]) * p[3];
      r[i + 2] = i % 2 == 0 ? T(2 * p[j]) : i % 5 == 0 ? T(1) : T(-3 * (shared + p[4] + p[5]));
      if (!is_halfway) continue;
      if (has(more_operations)) r[i] *= p[6];
      if (has(early_number)) r[i] += early;
      if (has(late_row)) r[0] = r[i] * p[7];
      if (has(branch_point)) r[i] += p[8] * sqrt((0 * p[9]) + (0 * p[10]));
      if (has(exception)) throw std::domain_error("halfway");
    }
    if (has(dense_row)) r[r.size() - 1] = r.sum();
    return r;
  }

  std::shared_ptr<int> calls = std::make_shared<int>(0);
};

}  // namespace

TEST_CASE("sparse_autodiff has the Jacobian of autodiff, with entries only where there are any") {
  support::Random random;
  const MatrixXd basis = random.filled<MatrixXd>(30, 6);
  const auto f = [&]<class X>(const X& p) {
    using T = typename X::Scalar;
    Eigen::VectorX<T> r(45);
    r.head(30) = basis * p.segment(3, 6);  // large enough for a matrix operation on the tape
    T state = p[0];
    for (int i = 39; i >= 30; --i) r[i] = state = state + (p[1] * sin(state) * (state + p[2]));
    const T unread = state * p[9];
    r.tail(5) << p[9], 3, p.squaredNorm(), p[10] > 0 ? p[10] * p[11] : T(0), r[35];
    return static_cast<void>(unread), r;
  };
  const auto sparse = descent::sparse_autodiff(f);
  Eigen::SparseMatrix<double, Eigen::RowMajor> jacobian;
  for (const double branch : {0.5, 0.75, -0.5, -0.75, 0.25}) {
    auto p = random.filled<VectorXd>(12);
    p[10] = branch;
    VectorXd r;
    VectorXd expected_r;
    MatrixXd expected;
    sparse(p, r, jacobian);
    descent::autodiff(f)(p, expected_r, expected);
    CHECK((r - expected_r).norm() < 1e-13);
    CHECK((MatrixXd(jacobian) - expected).norm() < 1e-12 * expected.norm());
    CHECK(jacobian.nonZeros() == (expected.array() != 0).count());
  }
}

TEST_CASE("a branch that only chooses another variable changes the pattern") {
  const auto f = descent::sparse_autodiff(Functor(
      [](const Duals& p) { return Duals{{(p[0] > 0 ? p[1] : p[2]) * p[0], p[3] * sqrt(p[4])}}; }));
  VectorXd r;
  Sparse jacobian;
  for (const double sign : {1, 1, -1, -1, 1}) {
    f(vector({sign, 2, 3, 5, 4}), r, jacobian);
    CHECK(MatrixXd(jacobian).row(0).transpose() ==
          (sign > 0 ? vector({2, 1, 0, 0, 0}) : vector({3, 0, -1, 0, 0})));
  }
  f(vector({1, 2, 3, 0, 0}), r, jacobian);  // where 0 × ∞ is 0
  CHECK((jacobian.nonZeros() == 4 && jacobian.row(1).norm() == 0));
}

TEST_CASE("a long function has the Jacobian of autodiff, whatever changes between its calls") {
  const auto twist = GENERATE(range(0, int{LongFunction::count}));
  const LongFunction f;
  const auto sparse = descent::sparse_autodiff(f);
  const auto dense = descent::autodiff(LongFunction());
  support::Random random;
  Eigen::SparseMatrix<double, Eigen::RowMajor> jacobian;
  for (const int now : {0, 0, twist, twist, 0, twist, 0, twist, 0}) {
    INFO("twist " << now << " of " << twist << ", after " << *f.calls << " calls");
    auto p = random.filled<VectorXd>(LongFunction::size + 1);
    p[LongFunction::size] = now;
    VectorXd r;
    if (now == LongFunction::exception) {
      CHECK_THROWS_AS(sparse(p, r, jacobian), std::domain_error);
      continue;
    }
    VectorXd expected_r;
    MatrixXd expected;
    sparse(p, r, jacobian);
    dense(p, expected_r, expected);
    REQUIRE((r - expected_r).norm() < 1e-12 * r.norm());
    REQUIRE((MatrixXd(jacobian) - expected).norm() < 1e-12 * expected.norm());
  }
  CHECK(*f.calls <= 9 + (twist == LongFunction::none ? 1 : 4));
}

TEST_CASE("an arrow matrix has the factorization of the dense LDLT") {
  const std::vector<int> widths{1, 3, 2, 7, 4, 3, 3, 5, 1, 6};
  constexpr int border = 14;
  const int size = std::accumulate(widths.begin(), widths.end(), border);
  support::Random random;
  MatrixXd a = 4 * size * MatrixXd::Identity(size, size);
  for (int first = 0; const int width : widths) {
    a.block(first, first, width, width) += random.filled<MatrixXd>(width, width);
    for (int k = size - border; k < size && width != 2; ++k) {
      if (random.below(4) > 0) a.block(first, k, width, 1) = random.filled<MatrixXd>(width, 1);
    }
    first += width;
  }
  a(size - 3, size - 1) = 1;
  a = a.selfadjointView<Eigen::Upper>().toDenseMatrix();
  Sparse upper = MatrixXd(a.triangularView<Eigen::Upper>()).sparseView();
  Sparse lower;
  REQUIRE(descent::detail::ArrowLdlt<double>().analyze(upper, widths, lower));

  descent::detail::SparseLdlt<double> ldlt;
  ldlt.analyze(upper, widths);
  upper.coeffRef(5, 5) *= -1;
  CHECK_FALSE(ldlt.factor(upper));
  upper.coeffRef(5, 5) *= -1;
  REQUIRE(ldlt.factor(upper));
  const MatrixXd inverse = a.ldlt().solve(MatrixXd::Identity(size, size));
  const descent::detail::InverseDiagonal<double> diagonal(ldlt);
  for (int k = 0; k < size; ++k) {
    VectorXd column = VectorXd::Unit(size, k);
    ldlt.solve(column.data());
    REQUIRE((column - inverse.col(k)).norm() < 1e-13 * column.norm());
    REQUIRE_THAT(diagonal[k], WithinRel(inverse(k, k), 1e-13));
  }
}

TEST_CASE("a global fit with many shared parameters has the dense fit's errors") {
  // Each data set has a height and a rate, on a background of 8 waves. Two waves may be the same.
  const int last_wave = GENERATE(8, 7);
  const Functor f = [=](const Duals& p) {
    Duals r(12 * 30);
    for (int i = 0; i < r.size(); ++i) {
      const int own = 8 + (2 * (i / 12));
      r[i] = (p[own] * exp(-0.3 * (i % 12) * p[own + 1])) - (2 * std::exp(-0.2 * (i % 12))) +
             (0.01 * std::sin(i * i));
      for (int k = 0; k < 8; ++k) r[i] += p[k] * std::sin(0.1 * i * std::min(k + 1, last_wave));
    }
    return r;
  };
  check_same(taped_fit(f, VectorXd::Ones(68)),
             dense_fit(descent::sparse_autodiff(f), VectorXd::Ones(68)));
}

TEST_CASE("random sparse fits have the dense fit's estimates, errors and covariances") {
  const unsigned seed = GENERATE(range(0U, 60 * rounds()));
  support::Random random(seed);
  unsigned features = 0;
  for (unsigned bit = 1; bit <= unused; bit *= 2) features |= random.below(4) == 0 ? bit : 0;
  features = seed % 20 == 1 ? features | dense_row : features & ~dense_row;
  const int size = seed % 60 == 0 ? 210 : (features & dense_row) != 0 ? 100 : 6 + random.below(20);
  INFO("seed " << seed << ", features " << features << ", size " << size);
  const RandomFit problem(seed, features, size);
  const auto dense = dense_fit(problem, problem.start, problem.options);
  const Fit fit = sparse_fit(problem, problem.start, problem.options);
  const bool is_weak = (features & (redundant | nearly_redundant)) == nearly_redundant;
  if (is_weak && !(dense.converged() && fit.converged())) {
    // Rounding can leave either without a verdict.
    CHECK(fit.value <= dense.value * (1 + 1e-6));
  } else {
    check_same(fit, dense, is_weak ? 1e-2 : 1e-4);
  }
}

TEST_CASE("a huge weight holds a residual at 0 in as few steps as in the dense fit") {
  const double weight = GENERATE(1e16, 1e20);
  const SparseResiduals f = [](const VectorXd& p, VectorXd& r, Sparse& jacobian) {
    r = vector({p.squaredNorm() - 1, p[0] - 0.66, p[1] - 0.88});
    jacobian = MatrixXd{{2 * p[0], 2 * p[1]}, {1, 0}, {0, 1}}.sparseView();
  };
  const Fit fit = sparse_fit(f, vector({1, 0.5}), {.weights = vector({weight, 1, 1})});
  CHECK(fit.converged());
  CHECK(error(fit.x, {0.6, 0.8}) < 1e-5);  // the nearest point of the circle
  CHECK(fit.iterations <= 12);
}

TEST_CASE("a fit in float does not follow the rounding of J along a null vector") {
  const VectorXf t = VectorXf::LinSpaced(9, 0.1F, 1);
  MatrixXf a(t.size(), 2);
  a << t, 3 * t;
  const auto fit = linear_fit(a.sparseView(), VectorXf::Constant(9, 2));
  CHECK((fit.converged() && fit.undetermined.all()));
  CHECK_THAT(fit.x[0] + (3 * fit.x[1]), WithinRel(2 * t.sum() / t.squaredNorm(), 1e-4F));
  CHECK(fit.x.norm() < 3);
}

TEST_CASE("each of thousands of floats that act only through sums is undetermined") {
  constexpr Index triples = 2000;
  Eigen::SparseMatrix<float> a(2 * triples, 3 * triples);
  a.reserve(Eigen::VectorXi::Constant(a.cols(), 2));
  for (Index j = 0; j < a.cols(); ++j) {
    a.insert(2 * (j / 3), j) = 1;
    a.insert((2 * (j / 3)) + 1, j) = 2;
  }
  CHECK(linear_fit(a, VectorXf::LinSpaced(a.rows(), -1, 1)).undetermined.all());
}

TEST_CASE("a gradient that underflows is not taken for a minimum") {
  constexpr float unit = 0x1p-83F;
  const MatrixXf a = unit * MatrixXf{{-2, 3, 1}, {-2, 1, 3}, {3, 3, -3}, {2, 0, -1}};
  const auto fit = linear_fit(a.sparseView(0, 0), unit * VectorXf{{0, 2, 3, -2}});
  CHECK((!fit.converged() || error(fit.x, {0.409357, 0.625731, 0.432749}) < 1e-3));  // NumPy's
}

TEST_CASE("a pose graph has the dense fit's errors, and without a fixed pose none") {
  const pose_graph::Graph graph = pose_graph::simulate(80, 3, 3);
  const Functor f = graph;
  const VectorXd start = as_vector(graph.start);
  const Fit fit = taped_fit(f, start, {.fixed = {0, 1, 2}});
  check_same(fit, dense_fit(descent::sparse_autodiff(f), start, {.fixed = {0, 1, 2}}));
  CHECK(fit.covariance.size() == 0);
  CHECK_REJECTED("index 240 is not among the 240", fit.covariance_of({0, 240}));

  const Fit loose = taped_fit(f, start);
  CHECK((loose.converged() && loose.undetermined.all()));
  CHECK_THAT(loose.value, WithinRel(fit.value, 1e-9));
  CHECK(loose.degrees_of_freedom == fit.degrees_of_freedom);
  CHECK(loose.evaluations < 25);

  // With the first heading fixed, the graph can only shift.
  const Fit shifting = taped_fit(f, start, {.fixed = {2}});
  CHECK((shifting.converged() && shifting.undetermined[237] && shifting.undetermined[238]));
  CHECK_THAT(shifting.standard_errors[239], WithinRel(fit.standard_errors[239], 1e-5));
}

TEST_CASE("a robust loss costs a pose graph few more steps") {
  const pose_graph::Graph graph = pose_graph::simulate(300, 6, 3);
  const Fit fit = taped_fit(graph, as_vector(graph.start),
                            {.loss = descent::loss::soft_l1(1), .fixed = {0, 1, 2}});
  CHECK(fit.converged());
  CHECK(fit.evaluations <= 16);
}

TEST_CASE("a dense row that alone gives full rank fills nothing") {
  const Functor f = chain_with([](const Duals& p) { return p.sum() - 1; });
  check_same(taped_fit(f, VectorXd::Zero(150)),
             dense_fit(descent::sparse_autodiff(f), VectorXd::Zero(150)));
  // The factorization of a full J'J would take 1e11 operations.
  const Fit fit = taped_fit(f, VectorXd::Zero(8000), {.max_iterations = 0});
  CHECK((fit.degrees_of_freedom == 7999 && support::all_finite(fit.standard_errors)));
}

TEST_CASE("a large fit does not take a symmetric saddle or a valley for redundancy") {
  // The chain ends in two decays that start out equal, or in a product that tends to 1 at infinity.
  const Functor twins = [](const Duals& p) {
    Duals r(p.size() + 6);
    const Index last = p.size() - 2;
    for (Index i = 0; i < last; ++i) r[i] = p[i] - 1;
    for (int k = 0; k < 8; ++k)
      r[last + k] =
          exp(-k * p[last]) + exp(-k * p[last + 1]) - std::exp(-0.3 * k) - std::exp(-2.0 * k);
    return r;
  };
  const Fit fit = taped_fit(twins, VectorXd::Constant(300, 0.5));
  CHECK((fit.converged() && fit.value < 1e-15));

  const Functor valley = [](const Duals& p) {
    Duals r(p.size() + 6);
    const Index last = p.size() - 2;
    for (Index i = 0; i < last; ++i) r[i] = p[i] - 1;
    for (int k = 0; k < 8; ++k)
      r[last + k] = (p[last] * (1 - exp(-k * p[last + 1] * p[last + 1]))) - (k + (0.01 * k * k));
    return r;
  };
  CHECK_FALSE(taped_fit(valley, VectorXd::Constant(300, 0.5), {.max_iterations = 300}).converged());
}

TEST_CASE("a wrong entry of a sparse Jacobian is found in few evaluations") {
  const RandomFit problem(1, 0, 600);
  const SparseResiduals wrong = [&](const VectorXd& p, VectorXd& r, Sparse& jacobian) {
    problem(p, r, jacobian);
    jacobian.coeffRef(431, 431) *= 1.1;
  };
  const Fit fit = sparse_fit(wrong, problem.start);
  CHECK((fit.wrong_column == 431 && !fit.converged()));
  CHECK(fit.evaluations < 300);
}

TEST_CASE("a sparse fit names a residual that is not finite, and has callbacks and multi_start") {
  const Functor f = chain_with([](const Duals& p) { return sqrt(p[0]) - 1; });
  CHECK(taped_fit(f, -VectorXd::Ones(4)).non_finite_residual == 6);
  CHECK(taped_fit(f, VectorXd::Zero(4)).non_finite_residual == 6);
  CHECK(taped_fit(f, VectorXd::Zero(4), {.fixed = {0}}).converged());

  const std::vector<VectorXd> starts{-VectorXd::Ones(4), VectorXd::Constant(4, 9)};
  const auto fits = descent::multi_start(descent::sparse_autodiff(f), starts, {.threads = 2});
  CHECK((fits[0].converged() && fits[0].start_index == 1 && fits[1].stop == Stop::non_finite));
  CHECK_THAT(fits[0].covariance_of({1})(0),
             WithinRel(std::pow(fits[0].standard_errors[1], 2), 1e-9));

  const auto stop = [](const descent::Iterate<VectorXd>& at) {
    return at.iteration == 1 ? descent::Control::stop : descent::Control::proceed;
  };
  CHECK(descent::least_squares(descent::sparse_autodiff(f), starts[1], {}, stop).stop ==
        Stop::callback);
  CHECK_REJECTED("must be 2 x 4",
                 sparse_fit([](auto&, auto& r, auto&) { r.setOnes(2); }, starts[0]));
}

TEST_CASE("a large dense fit of nearly all zeros gets advice, and one beyond memory is refused") {
  const RandomFit problem(1, 0, 100);
  CHECK_THAT(std::string(dense_fit(problem, problem.start).advice),
             ContainsSubstring("sparse_autodiff"));
  CHECK(sparse_fit(problem, problem.start).advice.empty());
  CHECK_REJECTED("sparse_autodiff", dense_fit(problem, VectorXd::Zero(3'000'000)));
}

}  // namespace sparse_test
