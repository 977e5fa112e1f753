#include <descent/optimizers.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace options_test {
namespace {

using Eigen::VectorXd;
using Eigen::VectorXf;

/// The gradient as the rule receives it, in a second step: the first never takes a short cut.
VectorXf treated(const descent::StepOptions& options, const VectorXf& g) {
  VectorXf x = VectorXf::Zero(g.size());
  descent::GradientDescent<VectorXf> optimizer({.learning_rate = 1}, options);
  optimizer.step(x, x);
  optimizer.step(x, g);
  return -x;
}

void construct_with(const descent::StepOptions& options) { descent::Adam<VectorXd>({}, options); }

/// R, as if it had already taken 2^31 steps with zero gradients.
template <descent::Rule R>
struct Late : R {
  template <descent::Real T>
  static auto prepare(const typename R::Options& o, descent::Tick tick,
                      typename R::Memory& memory) {
    memory = {0, 0};
    return R::template prepare<T>(o, {tick.rate, tick.step + (std::int64_t{1} << 31U)}, memory);
  }
};

}  // namespace

TEST_CASE("options out of range are named, with their value and what is allowed") {
  using V = VectorXd;
  CHECK_REJECTED("Adam: beta1 is 1, but must be at least 0 and below 1",
                 descent::Adam<V>({.beta1 = 1}));
  for (const double bad : {-0.1, support::nan(), support::infinity()}) {
    INFO(bad);
    CHECK_REJECTED("decay", descent::DecayedGradientDescent<V>({.decay = bad}));
    CHECK_REJECTED("momentum", descent::Momentum<V>({.momentum = bad}));
    CHECK_REJECTED("momentum", descent::Nesterov<V>({.momentum = bad}));
    CHECK_REJECTED("epsilon", descent::AdaGrad<V>({.epsilon = bad}));
    CHECK_REJECTED("initial_accumulator", descent::AdaGrad<V>({.initial_accumulator = bad}));
    CHECK_REJECTED("rho", descent::RMSProp<V>({.rho = bad}));
    CHECK_REJECTED("epsilon", descent::RMSProp<V>({.epsilon = bad}));
    CHECK_REJECTED("rho", descent::Adadelta<V>({.rho = bad}));
    CHECK_REJECTED("epsilon", descent::Adadelta<V>({.epsilon = bad}));
    CHECK_REJECTED("beta1", descent::AdamW<V>({.beta1 = bad}));
    CHECK_REJECTED("beta2", descent::AMSGrad<V>({.beta2 = bad}));
    CHECK_REJECTED("epsilon", descent::RAdam<V>({.epsilon = bad}));
    CHECK_REJECTED("beta2", descent::Adamax<V>({.beta2 = bad}));
    CHECK_REJECTED("momentum_decay", descent::Nadam<V>({.momentum_decay = bad}));
    CHECK_REJECTED("shrink", descent::Rprop<V>({.shrink = bad}));
    CHECK_REJECTED("grow", descent::Rprop<V>({.grow = bad}));
    CHECK_REJECTED("min_step", descent::Rprop<V>({.min_step = bad}));
    CHECK_REJECTED("beta1", descent::Lion<V>({.beta1 = bad}));
    CHECK_REJECTED("beta2", descent::Lion<V>({.beta2 = bad}));
    CHECK_REJECTED("decoupled_decay", construct_with({.decoupled_decay = bad}));
    CHECK_REJECTED("l2", construct_with({.l2 = bad}));
    CHECK_REJECTED("rate_scale", construct_with({.groups = {{{"w", 0, 1}, bad}}}));
    CHECK_REJECTED("factor", descent::Adam<V>().scale_learning_rate(bad));
  }
  for (const double bad : {-0.1, 0.0, support::nan()}) {
    CHECK_REJECTED("clip_norm", construct_with({.clip_norm = bad}));
    CHECK_REJECTED("clip_value", construct_with({.clip_value = bad}));
  }
  CHECK_REJECTED("epsilon", descent::Adadelta<VectorXf>({.epsilon = 1e39}));
  CHECK_REJECTED("threads", construct_with({.threads = 0}));
  CHECK_REJECTED("max_step", descent::Rprop<V>({.min_step = 2, .max_step = 1}));
  CHECK_NOTHROW(descent::Adam<V>({.learning_rate = 0, .beta1 = 0, .beta2 = 0, .epsilon = 0}));
}

TEST_CASE("clip_norm keeps the direction at any magnitude") {
  const VectorXf direction{{0.6F, 0.8F}};
  for (const Eigen::Index copies : {1, 25}) {
    const VectorXf unit = direction.replicate(copies, 1).normalized();
    for (const float length : {5e30F, 3e38F, 5e10F, 1.5F}) {
      INFO(copies << " copies of length " << length);
      CHECK(
          treated({.clip_norm = 1}, direction.replicate(copies, 1) * length).isApprox(unit, 1e-6F));
    }
    const VectorXd tiny = treated({.clip_norm = 1e-30}, unit * 1e-25F).cast<double>();
    CHECK(tiny.isApprox(unit.cast<double>() * 1e-30, 1e-6));
    for (const float length : {0.9F, 1e-30F, 0.0F}) {
      const VectorXf g = unit * length;
      CHECK(support::same(treated({.clip_norm = 1}, g), g));
    }
  }
}

TEST_CASE("clip_value limits each entry") {
  CHECK(treated({.clip_value = 2}, VectorXf{{3, 1, -4}}) == VectorXf{{2, 1, -2}});
}

TEST_CASE("clip_norm leaves out frozen entries") {
  const descent::StepOptions options{.clip_norm = 1,
                                     .groups = {{.block = {"b", 1, 1}, .frozen = true}}};
  CHECK(treated(options, VectorXf{{3, 100, 4}}).isApprox(VectorXf{{0.6F, 0, 0.8F}}));
}

TEST_CASE("with check_finite off, a bad gradient is not looked for") {
  const VectorXf x =
      treated({.check_finite = false}, VectorXf{{1, static_cast<float>(support::infinity())}});
  CHECK(x[0] == 1);
  CHECK_FALSE(support::all_finite(x));
}

TEST_CASE("AdamW decays by 0.01 unless told otherwise, even told 0") {
  CHECK(descent::AdamW<VectorXd>().step_options().decoupled_decay == 0.01);
  CHECK(descent::AdamW<VectorXd>({}, {.decoupled_decay = 0}).step_options().decoupled_decay == 0);
  CHECK(descent::Adam<VectorXd>().step_options().decoupled_decay == 0);
}

TEST_CASE("learning_rate is the rate of the next step") {
  descent::GradientDescent<VectorXf> optimizer(
      {.learning_rate = [](std::int64_t steps) { return 1 + static_cast<double>(steps); }});
  VectorXf x{{0}};
  const auto step = [&] {
    const double announced = optimizer.learning_rate();
    optimizer.step(x.setZero(), VectorXf{{-1}});
    CHECK(x[0] == announced);
    return x[0];
  };
  CHECK(step() == 1);
  CHECK(step() == 2);
  optimizer.scale_learning_rate(0.5);
  CHECK(step() == 1.5);
  optimizer.set_learning_rate(7);
  CHECK(step() == 7);
}

TEST_CASE("a step count past 2^31 is fine") {
  STATIC_REQUIRE(std::is_same_v<decltype(descent::Adam<double>().steps()), std::int64_t>);
  // By then nothing is left to correct or rectify.
  double x = 0;
  descent::RuleOptimizer<Late<descent::rules::RAdam>, double>({.learning_rate = 1, .epsilon = 0})
      .step(x, 1.0);
  CHECK_THAT(x, WithinRel(-0.1 / std::sqrt(0.001), 1e-12));
}

TEST_CASE("Nesterov's estimate is the textbook iterate, in a scaled group too") {
  descent::Nesterov<VectorXd> nesterov({.learning_rate = 0.1, .momentum = 0.5},
                                       {.groups = {{.block = {"b", 1, 1}, .rate_scale = 0.5}}});
  VectorXd x{{1, 2}};
  VectorXd textbook = x;
  VectorXd velocity = VectorXd::Zero(2);
  for (int step = 0; step < 5; ++step) {
    CHECK(nesterov.estimate(x).isApprox(textbook, 1e-14));
    velocity = (0.5 * velocity) - VectorXd{{0.1, 0.05}}.cwiseProduct(textbook + (0.5 * velocity));
    textbook += velocity;
    nesterov.step(x, x);
  }
}

TEST_CASE("a Layout hands out blocks that view a flat vector") {
  descent::Layout layout;
  const descent::Block weights = layout.add("weights", 2, 3);
  layout.add("bias", 2);
  VectorXd x = VectorXd::LinSpaced(layout.size(), 0, 7);
  CHECK(weights(x) == Eigen::MatrixXd{{0, 2, 4}, {1, 3, 5}});
  layout["bias"].vector(x).setZero();
  CHECK(x == VectorXd{{0, 1, 2, 3, 4, 5, 0, 0}});
  CHECK_REJECTED("weights, bias", layout["Bias"]);
  CHECK_REJECTED("added before", layout.add("bias", 1));
  CHECK_REJECTED("rows", layout.add("other", -1));
  CHECK_REJECTED("size 5", weights(x.head(5)));
}

TEST_CASE("groups that overlap or do not fit are refused") {
  const descent::Block first{"first", 0, 3};
  CHECK_REJECTED("overlap", construct_with({.groups = {{{"second", 2, 3}}, {first}}}));
  CHECK_REJECTED("no block", construct_with({.groups = {{.frozen = true}}}));
  CHECK_REJECTED("\"first\"", treated({.groups = {{first}}}, VectorXf::Ones(2)));
}

TEST_CASE("the Optimizer concept") {
  STATIC_REQUIRE(descent::Optimizer<descent::Nesterov<float>>);
  STATIC_REQUIRE(descent::Optimizer<descent::AnyOptimizer<VectorXd>>);
  STATIC_REQUIRE_FALSE(descent::Optimizer<VectorXd>);
}

TEST_CASE("a group takes several blocks, and a NaN is named by its place in one") {
  const descent::Block first{"first", 0, 1};
  const descent::Block last{"last", 2, 2};
  descent::GradientDescent<VectorXd> optimizer(
      {.learning_rate = 1},
      {.decoupled_decay = 0.5, .groups = {{.decoupled_decay = 0, .blocks = {last, first}}}});
  VectorXd x = VectorXd::Ones(4);
  optimizer.step(x, VectorXd::Zero(4));
  CHECK(x == VectorXd{{1, 0.5, 1, 1}});
  CHECK_THAT(support::error_from<descent::NonFiniteGradient>(
                 [&] { optimizer.step(x, VectorXd{{0, 0, 0, support::nan()}}); }),
             ContainsSubstring("index 3 (entry 1 of block \"last\")"));
  CHECK_REJECTED("overlap", construct_with({.groups = {{.block = first, .blocks = {first}}}}));
}

TEST_CASE("a Layout refuses blocks whose size overflows") {
  constexpr Eigen::Index half = Eigen::Index{1} << 32U;
  descent::Layout layout;
  CHECK_REJECTED("4294967296 x 4294967296", layout.add("square", half, half));
  layout.add("first", half, half / 4);
  CHECK_REJECTED("second", layout.add("second", half, half / 4));
  CHECK(layout.blocks().size() == 1);
}

TEST_CASE("a decay too small for 1 - rate * decay in float is right on average") {
  const double rate = GENERATE(2e-6, 1e-5, 1e-3);
  constexpr int steps = 2000;
  const auto end_with = [&](double decay) {
    descent::AdamW<VectorXf> adamw({.learning_rate = rate}, {.decoupled_decay = decay});
    VectorXf x = VectorXf::LinSpaced(500, 1, 2);
    support::Random random;
    for (int step = 0; step < steps; ++step) adamw.step(x, random.filled<VectorXf>(x.size()));
    return x.cast<double>().mean();
  };
  CHECK_THAT(end_with(0) - end_with(0.01),
             WithinRel(-1.5 * std::expm1(-rate * 0.01 * steps), 0.02));
}

}  // namespace options_test
