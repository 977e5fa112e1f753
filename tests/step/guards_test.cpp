// Refusals that take a history, a large size or a short cut to bring about.

#include <Eigen/SparseCore>
#include <descent/checkpoint.hpp>
#include <descent/optimizers.hpp>
#include <sstream>

#include "support/errors.hpp"
#include "support/numbers.hpp"

namespace guards_test {

using Eigen::VectorXd;
using Eigen::VectorXf;

TEST_CASE("a huge state is remembered, so a later step with a small gradient cannot overflow") {
  descent::Momentum<VectorXf> momentum({.learning_rate = 1e-3});
  VectorXf x = VectorXf::Zero(2);
  momentum.step(x, VectorXf{{1e37F, 0}});
  const auto refuses = [&](auto optimizer) {
    optimizer.set_learning_rate(1000);
    return !optimizer.try_step(x, VectorXf{{1, 1}});
  };
  CHECK(refuses(momentum));
  CHECK(refuses(descent::AnyOptimizer<VectorXf>(momentum)));

  std::stringstream file;
  descent::save(file, momentum, x);
  descent::Momentum<VectorXf> loaded({.learning_rate = 1e-3});
  descent::load(file, loaded, x);
  CHECK(refuses(loaded));

  Eigen::SparseVector<float> other_entry(2);
  other_entry.insert(1) = 1;
  momentum.lazy_step(x, other_entry);
  CHECK(refuses(momentum));
}

TEST_CASE("a huge rate is refused at a tiny size too") {
  descent::Momentum<VectorXf> momentum;
  VectorXf x = VectorXf::Zero(2);
  momentum.step(x, x);
  momentum.set_learning_rate(1e38);
  CHECK_FALSE(momentum.try_step(x, VectorXf{{1, 1000}}));
}

TEST_CASE("the first of several bad entries is named") {
  VectorXd x = VectorXd::Zero(9000);
  VectorXd g = x;
  g[2500] = g[2501] = g[8000] = support::nan();
  CHECK_THAT(support::error_from<descent::NonFiniteGradient>(
                 [&] { descent::Momentum<VectorXd>().step(x, g); }),
             ContainsSubstring("index 2500"));
}

TEST_CASE("a long vector is stepped whole, and its norm is the same on any number of threads") {
  const auto g = support::Random().filled<VectorXd>(200'003);
  VectorXd on_one_thread;
  for (int threads = 1; threads <= (descent::detail::has_openmp ? 4 : 1); ++threads) {
    descent::Momentum<VectorXd> momentum({.learning_rate = 1},
                                         {.clip_norm = 1, .threads = threads});
    VectorXd x = VectorXd::Zero(g.size());
    momentum.step(x, g);
    if (threads == 1) on_one_thread = x;
    CHECK(x == on_one_thread);
    CHECK(x.isApprox(-g.normalized(), 1e-14));
  }
}

TEST_CASE("Rprop's step shrinks for good when min_step is 0") {
  descent::Rprop<float> rprop({.learning_rate = 1, .shrink = 1e-30, .min_step = 0});
  float x = 0;
  for (int step = 0; step < 12; ++step) rprop.step(x, step / 2 % 2 == 0 ? 1.0F : -1.0F);
  CHECK_THAT(x, WithinRel(-2.2F, 1e-6F));
}

TEST_CASE("the powers of the betas never turn subnormal") {
  double power = 1;
  while (power >= std::numeric_limits<double>::min()) power = descent::decayed(power, 0.9);
  CHECK(power == 0);
}

TEST_CASE("an instruction set that the CPU lacks cannot be pinned") {
  CHECK_REJECTED("not supported", descent::set_instruction_set(descent::InstructionSet{9}));
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set))
      CHECK_REJECTED("not supported", descent::set_instruction_set(set));
  }
}

TEST_CASE("where a gradient lies in memory changes neither its checks nor its norm") {
  constexpr Eigen::Index size = 203;
  const auto g = support::Random().filled<VectorXf>(size);
  const auto clipped = [](const auto& gradient) {
    VectorXf x = VectorXf::Zero(size);
    descent::GradientDescent<VectorXf>({}, {.clip_norm = 1}).step(x, gradient);
    return x;
  };
  VectorXf storage(size + 16);
  VectorXf x = VectorXf::Zero(size);
  for (Eigen::Index offset = 0; offset < 16; ++offset) {
    auto shifted = storage.segment(offset, size);
    CHECK(support::same(clipped(shifted = g), clipped(g)));
    Eigen::Index unnoticed = 0;
    for (Eigen::Index bad = 0; bad < size; ++bad) {
      (shifted = g)[bad] = static_cast<float>(support::nan());
      unnoticed += descent::GradientDescent<VectorXf>().try_step(x, shifted) ? 1 : 0;
    }
    CHECK(unnoticed == 0);
  }
}

}  // namespace guards_test
