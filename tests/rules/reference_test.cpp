// Trajectories against PyTorch and Optax, and the worked examples of each formula.

#include "support/reference.hpp"

#include <descent/schedules.hpp>

#include "rules/catalog.hpp"
#include "support/errors.hpp"

namespace reference_test {
namespace {

using catalog::Vector;
using Eigen::VectorXd;

constexpr Eigen::Index entries = 7;
constexpr Eigen::Index repeats = 11;

VectorXd repeated(const double* values) {
  return VectorXd::Map(values, entries).replicate(repeats, 1);
}

/// Each step has a rate, then its gradient.
const double* inputs_of(std::int64_t step) {
  return &support::reference("steps").at(static_cast<std::size_t>(step * (1 + entries)));
}

const descent::LearningRate changing_rate = [](std::int64_t step) {
  return *inputs_of(std::min<std::int64_t>(step, 119));
};

/// Each entry is compared relative to the furthest that it gets from 0.
template <class T>
void check_path(catalog::Any<T> optimizer, const VectorXd& start, const std::string& key) {
  Vector<T> x = start.cast<T>();
  Vector<T> furthest = x.cwiseAbs();
  while (optimizer.steps() < 120) {
    optimizer.step(x, Vector<T>(repeated(inputs_of(optimizer.steps()) + 1).template cast<T>()));
    furthest = furthest.cwiseMax(x.cwiseAbs());
  }
  const VectorXd error = x.template cast<double>() - repeated(support::reference(key).data());
  INFO(key);
  REQUIRE(support::all_finite(x));
  // In float, each of the 120 steps may round x by half an epsilon.
  const double tolerance = std::is_same_v<T, float> ? 15 * support::rounding<T> : 1e-12;
  CHECK(error.cwiseQuotient(furthest.template cast<double>()).cwiseAbs().maxCoeff() <= tolerance);
}

template <class T>
catalog::Any<T> named(const std::string& name, const catalog::Changes& changes = {},
                      const descent::StepOptions& options = {}) {
  for (const auto& rule : catalog::rules<T>()) {
    if (rule.name == name) return rule.make(changes, options);
  }
  throw std::out_of_range(name);
}

VectorXd reference_vector(const std::string& key) {
  const std::vector<double>& values = support::reference(key);
  return VectorXd::Map(values.data(), std::ssize(values));
}

double distance(const VectorXd& x, const std::string& key) {
  return (x - reference_vector(key)).cwiseAbs().maxCoeff<Eigen::PropagateNaN>();
}

/// As `on_quadratic` in make_values.py.
VectorXd on_quadratic(catalog::Any<double>& optimizer) {
  VectorXd x = reference_vector("start");
  for (VectorXd g(entries); optimizer.steps() < 120; optimizer.step(x, g)) {
    for (int i = 0; i < entries; ++i) {
      g[i] = ((i + 1) * (x[i] - i)) + (inputs_of(optimizer.steps())[1 + i] / 8);
    }
  }
  return x;
}

}  // namespace

TEMPLATE_TEST_CASE("rules follow PyTorch and Optax", "", float, double) {
  catalog::for_each_rule<TestType>([](const auto& rule) {
    if (!rule.built_in) return;
    const VectorXd origin = VectorXd::Zero(entries * repeats);
    check_path(rule.make({.rate = changing_rate}), origin, rule.name + "/defaults");
    check_path(rule.make({.rate = changing_rate, .tuned = true}), origin, rule.name + "/tuned");
  });
}

TEST_CASE("StepOptions follow PyTorch under every rule") {
  const std::map<std::string, descent::StepOptions> cases{
      {"decoupled_decay", {.decoupled_decay = 0.1}},
      {"l2", {.l2 = 0.05}},
      {"clip_norm", {.clip_norm = 40}},
      {"clip_value", {.clip_value = 0.5}},
      {"all", {.decoupled_decay = 0.1, .l2 = 0.05, .clip_norm = 40, .clip_value = 0.5}}};
  catalog::for_each_rule<double>([&](const auto& rule) {
    if (!rule.built_in) return;
    for (auto [label, options] : cases) {
      for (const bool check_finite : {true, false}) {
        options.check_finite = check_finite;
        check_path(rule.make({.rate = changing_rate}, options),
                   repeated(support::reference("start").data()), rule.name + "/" + label);
      }
    }
  });
}

TEST_CASE("Prodigy finds the rate that Optax finds") {
  auto prodigy = named<double>("Prodigy", {.rate = descent::schedule::cosine(1, 120)},
                               {.decoupled_decay = 0.1});
  CHECK(distance(on_quadratic(prodigy), "Prodigy/quadratic") < 1e-10);
}

TEST_CASE("Prodigy leaves a start that rounding would hold it at") {
  auto prodigy = named<float>("Prodigy", {.rate = descent::schedule::cosine(1, 400)});
  Vector<float> x = Vector<float>::Constant(9, 3000);
  while (prodigy.steps() < 400) prodigy.step(x, Vector<float>(x.array() - 100));
  CHECK((x.array() - 100).abs().maxCoeff() < 0.1F);
}

TEST_CASE("a schedule-free rule has Optax's average, after a warm-up from 0") {
  const auto warmup = [](std::int64_t step) {
    return std::min(0.01 * static_cast<double>(step), 0.1);
  };
  auto free = named<double>("ScheduleFreeAdamW", {.rate = warmup}, {.decoupled_decay = 0.1});
  const VectorXd x = on_quadratic(free);
  CHECK(distance(x, "ScheduleFreeAdamW/quadratic") < 1e-10);
  CHECK(distance(free.estimate(x), "ScheduleFreeAdamW/average") < 1e-10);
}

TEST_CASE("Adam adds epsilon after the bias correction") {
  VectorXd x{{0}};
  named<double>("Adam", {.rate = 0.1, .epsilon = 1}).step(x, VectorXd{{1}});
  CHECK_THAT(x[0], WithinRel(-0.05, 1e-14));
}

TEST_CASE("a new rate applies to the whole velocity") {
  descent::Momentum<VectorXd> momentum({.learning_rate = 1, .momentum = 0.5});
  VectorXd x{{1}};
  momentum.step(x, VectorXd{{1}});
  momentum.set_learning_rate(0.1);
  momentum.step(x, VectorXd{{1}});
  CHECK_THAT(x[0], WithinRel(-0.15, 1e-14));
}

TEST_CASE("RAdam switches at the same step in float and double") {
  catalog::Run<float> narrow(named<float>("RAdam", {.rate = 0.1}), 40);
  catalog::Run<double> wide(named<double>("RAdam", {.rate = 0.1}), 40);
  for (int step = 0; step < 20; ++step) {
    CHECK((narrow.advance(1).x.cast<double>() - wide.advance(1).x).cwiseAbs().maxCoeff() < 1e-4);
  }
}

TEST_CASE("a name gives the rule with its defaults, however it is spelt") {
  for (const auto& rule : catalog::rules<double>()) {
    if (!rule.built_in) continue;
    const catalog::Run<double> by_name(catalog::Any<double>(rule.name), 9);
    CHECK(by_name.matches({rule.make(), 9}));
  }
  CHECK(catalog::rules<double>().size() == descent::optimizer_names.size() + 1);
  CHECK(catalog::Any<double>("rms_prop").name() == "RMSProp");
  CHECK(catalog::Any<double>(" Adam-W").name() == "AdamW");
  CHECK(catalog::Any<double>("SGD", 0.5).learning_rate() == 0.5);
  CHECK_REJECTED("\"adm\"; the known ones are GradientDescent, ", catalog::Any<double>("adm"));
}

TEST_CASE("AnyOptimizer continues from the state of the optimizer that it is given") {
  descent::Momentum<Eigen::Vector2d> momentum({.learning_rate = 1, .momentum = 0.5});
  Eigen::Vector2d x(0, 0);
  momentum.step(x, Eigen::Vector2d(1, 2));
  descent::AnyOptimizer<Eigen::Vector2d> any = momentum;
  any.step(x, Eigen::Vector2d(0, 0));
  CHECK(x == Eigen::Vector2d(-1.5, -3));
  CHECK(any.steps() == 2);
}

}  // namespace reference_test
