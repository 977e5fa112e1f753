// Every solver, with every source of derivatives, on problems whose answer is planted.

#include "contract/planted.hpp"

#include <algorithm>
#include <map>
#include <vector>

#include "contract/clauses.hpp"

namespace contract::planted_test {

namespace {

enum class Scalar { float32, float64 };

struct Setup {
  Solver solver;
  Source source;
  Scalar scalar;
  Recipe recipe;
};

struct KnownFailure {
  Set<Solver> solvers;
  Set<Source> sources;
  Set<Scalar> scalars;
  Set<Condition> conditions;
  Set<Failure> waived;
};

using enum Solver;
using enum Source;
using enum Scalar;
using enum Condition;
using enum Failure;

constexpr Set<Solver> automatic{automatic_descent, automatic_nesterov};
constexpr Set<Solver> first_order{fixed_rate, automatic_descent, automatic_nesterov};
constexpr Set<Condition> rounded{rounded_to_float, rounded_to_8_digits};
constexpr Set<Failure> unconverged{false_alarm, no_answer};

// An empty set stands for all. Most rows apply to only some of their problems.
const std::vector<KnownFailure> known_failures{
    // The noise in differences stalls a rule, or keeps its gradient above the trigger of the test.
    {fixed_rate, differences, {}, {}, false_alarm},
    {first_order,
     differences,
     {},
     {rounded_to_float, rounded_to_8_digits, offset_data},
     unconverged},
    // One rate crawls under a condition number of 1e4 or more.
    {automatic, {}, {}, mixed_units, unconverged},
    // It stalls on the augmented Lagrangian where the gradient is inexact or badly scaled.
    {constrained_lbfgs, differences, {}, {}, false_alarm},
    {constrained_lbfgs, {}, float32, {}, false_alarm},
    {constrained_lbfgs, {}, {}, mixed_units, unconverged},
    // It reaches the limit of iterations: in 1 run of 20, and in 1 of 2 by differences.
    {constrained_rule, {}, {}, {}, unconverged},
    // Rarely, it converges up to 10 times too far from the answer.
    {constrained_rule, differences, float32, {}, false_convergence},
};

/// For runs that may fail. A sound one takes less, and the default would only prolong the others.
const Limits short_run{.iterations = 1000};

Set<Failure> waived_for(const Setup& setup) {
  Set<Failure> waived;
  for (const KnownFailure& known : known_failures) {
    if (known.solvers.accepts(setup.solver) && known.sources.accepts(setup.source) &&
        known.scalars.accepts(setup.scalar) && known.conditions.accepts(setup.recipe.condition)) {
      waived.add(known.waived);
    }
  }
  return waived;
}

std::ostream& operator<<(std::ostream& out, const Setup& setup) {
  constexpr std::array conditions{
      "plain",       "mixed_units",      "offset_x",           "offset_f",
      "offset_data", "rounded_to_float", "rounded_to_8_digits"};
  const Recipe& recipe = setup.recipe;
  return out << name_of(setup.solver) << ' ' << name_of(setup.source) << ' '
             << (setup.scalar == float32 ? "float32 " : "float64 ")
             << conditions.at(static_cast<std::size_t>(recipe.condition))
             << (recipe.is_bounded ? " bounded" : " free") << ", family "
             << static_cast<int>(recipe.family) << ", seed " << recipe.seed;
}

bool is_meaningful(Solver solver, Scalar scalar, Condition condition) {
  // Float has fewer than 8 digits, and no one rate suits variables in different units.
  if (condition == rounded_to_float || condition == rounded_to_8_digits) return scalar == float64;
  return condition != mixed_units || (solver != fixed_rate && solver != constrained_rule);
}

/// Set DESCENT_TEST_ROUNDS in the environment to draw more problems of each kind.
int rounds() {
  const char* const text = std::getenv("DESCENT_TEST_ROUNDS");
  return text == nullptr ? 1 : std::stoi(text);
}

/// Constraints and sparse Jacobians are tested at dynamic sizes, the latter not by differences.
bool is_tested(Solver solver, Source source, bool is_dynamic) {
  if (solver == sparse_least_squares) return is_dynamic && source != differences;
  return is_dynamic || !is_constrained(solver);
}

/// Every combination. The family of each problem is drawn at random.
template <class V>
std::vector<Setup> setups() {
  const Scalar scalar = std::is_same_v<typename V::Scalar, float> ? float32 : float64;
  std::vector<Setup> all;
  support::Random random;
  const auto add = [&](Solver solver, Source source, Condition condition) {
    // The valley is too steep at the start for the fixed rate.
    const int families = solver == fixed_rate || solver == constrained_rule ? 2 : 3;
    for (const bool is_bounded : {false, true}) {
      for (int i = 0; i < rounds(); ++i) {
        const auto family = static_cast<Family>(random.below(families));
        all.push_back({solver,
                       source,
                       scalar,
                       {family, condition, is_bounded, is_constrained(solver), all.size()}});
      }
    }
  };
  for (const Solver solver :
       {lbfgs, fixed_rate, automatic_descent, automatic_nesterov, least_squares, constrained_lbfgs,
        constrained_rule, sqp, sparse_least_squares}) {
    for (const Source source : {by_hand, autodiff, differences}) {
      if (!is_tested(solver, source, V::SizeAtCompileTime == Eigen::Dynamic)) continue;
      for (const Condition condition : {plain, mixed_units, offset_x, offset_f, offset_data,
                                        rounded_to_float, rounded_to_8_digits}) {
        if (is_meaningful(solver, scalar, condition)) add(solver, source, condition);
      }
    }
  }
  return all;
}

/// How near to the answer docs/stopping.md promises that a converged run is, in units.
template <class V>
double radius_of(const Planted<V>& planted) {
  constexpr double newton_step = std::is_same_v<typename V::Scalar, float> ? 1e-3 : 2e-6;
  constexpr double largest_scale = 3;  // the answer is within 2 of 0, and the start within 1 of it
  // f rises by about the square of the distance, and two values can differ by twice the noise.
  const double hidden_by_noise = std::sqrt(2 * noise_at(planted.problem, planted.answer));
  return (largest_scale * newton_step) + hidden_by_noise;
}

template <class V>
void check_same(const Run<V>& a, const Run<V>& b) {
  CHECK(support::same(a.result.x, b.result.x));
  CHECK(a.result.value == b.result.value);
  CHECK(a.result.stop == b.result.stop);
  CHECK(a.result.iterations == b.result.iterations);
  CHECK(a.calls == b.calls);
}

}  // namespace

TEMPLATE_TEST_CASE("a run ends at the planted answer, says so, and repeats exactly", "", VectorXd,
                   Eigen::VectorXf, Eigen::Vector4d) {
  std::map<Solver, int> balance;  // the runs that succeed, less those that fail
  for (const Setup& setup : setups<TestType>()) {
    const auto planted = plant<TestType>(setup.recipe);
    INFO(setup);
    const Set<Failure> waived = waived_for(setup);
    const Limits limits = waived.has(no_answer) || waived.has(false_alarm) ? short_run : Limits{};
    const auto run = solve(setup.solver, setup.source, planted.problem, limits);
    REQUIRE_FALSE(run.threw);
    const double distance = planted.distance(run.result.x);
    const double radius = radius_of(planted);
    INFO(run.result.stop << " after " << std::max(run.calls, run.constraint_calls) << " calls, "
                         << distance / radius << " radii away");
    check_hard_clauses(planted.problem, setup.source, run, limits);
    check_verdict(run.result.converged(), distance <= radius, waived);
    if (setup.source != differences && !rounded.has(setup.recipe.condition)) {
      balance[setup.solver] += run.result.converged() && distance <= radius ? 1 : -1;
    }
    if (run.result.stop == descent::Stop::max_iterations) continue;  // long, and a known failure
    check_same(run, solve(setup.solver, setup.source, planted.problem, limits));
  }
  // A waiver must not hide that a solver has ceased to work.
  for (const auto& entry : balance) {
    INFO(name_of(entry.first));
    CHECK(entry.second > 0);
  }
}

TEMPLATE_TEST_CASE("every small limit is obeyed", "", VectorXd, Eigen::VectorXf, Eigen::Vector4d) {
  // In the plain condition, this many evaluations reach into the stopping test of the fast solvers.
  constexpr std::int64_t small_evaluations = 32;
  constexpr std::int64_t small_iterations = 8;
  for (const Setup& setup : setups<TestType>()) {
    const auto planted = plant<TestType>(setup.recipe);
    INFO(setup);
    const auto check = [&](const Limits& limits) {
      INFO("at most " << limits.iterations << " iterations, " << limits.evaluations
                      << " evaluations");
      const auto run = solve(setup.solver, setup.source, planted.problem, limits);
      check_hard_clauses(planted.problem, setup.source, run, limits);
      if (run.result.converged()) {
        check_verdict(true, planted.distance(run.result.x) <= radius_of(planted),
                      waived_for(setup));
      }
    };
    // The other conditions take one limit each, which varies with the seed.
    const auto is_chosen = [&](std::int64_t limit, std::int64_t most) {
      return setup.recipe.condition == plain ||
             limit % most == static_cast<std::int64_t>(setup.recipe.seed) % most;
    };
    for (std::int64_t limit = 1; limit <= small_evaluations; ++limit) {
      if (is_chosen(limit, small_evaluations)) check({.evaluations = limit});
    }
    for (std::int64_t limit = 0; limit <= small_iterations; ++limit) {
      if (is_chosen(limit, small_iterations)) check({.iterations = limit});
    }
  }
}

TEMPLATE_TEST_CASE("the last evaluations obey the limit, and an exception passes through", "",
                   VectorXd, Eigen::VectorXf, Eigen::Vector4d) {
  for (const Setup& setup : setups<TestType>()) {
    if (setup.recipe.condition != plain) continue;
    const auto planted = plant<TestType>(setup.recipe);
    INFO(setup);
    const auto within = [&](const Limits& limits) {
      return solve(setup.solver, setup.source, planted.problem, limits);
    };
    const auto whole = within(short_run);
    for (const std::int64_t missing : {1, 3}) {
      const Limits limits{.evaluations =
                              std::max<std::int64_t>(whole.result.evaluations - missing, 1)};
      check_hard_clauses(planted.problem, setup.source, within(limits), limits);
    }
    for (const std::int64_t calls :
         {std::int64_t{0}, std::int64_t{1}, whole.calls / 2, whole.calls - 1}) {
      const auto run = within({.calls = calls});
      CHECK(run.caught);
      CHECK(run.calls == calls + 1);
    }
    check_same(whole, within(short_run));
  }
}

}  // namespace contract::planted_test
