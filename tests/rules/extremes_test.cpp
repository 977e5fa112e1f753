// Every rule at the edges of the floating-point range, on every instruction set.

#include <cfenv>
#include <set>

#include "rules/catalog.hpp"
#include "rules/textbook.hpp"
#include "support/errors.hpp"

namespace extremes_test {
namespace {

using catalog::for_each_rule;
using catalog::Run;
using catalog::Vector;
using support::all_finite;
using support::same;

template <class T>
using Limits = std::numeric_limits<T>;

/// 0 for a subnormal number if the program flushes those, as it does under -ffast-math.
template <class T>
T as_the_processor_sees(T value) {
  const volatile T one = 1;
  return value * one;
}

/// Any sign and any digits, times 2 to a power from `low` up to `high`.
template <class T>
T with_exponent(support::Random& random, int low, int high) {
  const auto digits = static_cast<T>(random.between(-1, 1));
  return as_the_processor_sees(std::ldexp(digits, low + random.below(high - low + 1)));
}

template <class T>
constexpr int lowest_exponent = Limits<T>::min_exponent - Limits<T>::digits;

/// A vector at any alignment and stride, between entries that nothing may touch.
template <class T>
class Scattered {
 public:
  Scattered(support::Random& random, Eigen::Index size)
      : size_(size),
        offset_(random.below(17)),
        stride_(std::max(1, random.below(5) - 1)),
        memory_(Vector<T>::Constant((size * stride_) + 34, filler)) {}

  auto view() {
    return Eigen::Map<Vector<T>, 0, Eigen::InnerStride<>>(&memory_[offset_], size_,
                                                          Eigen::InnerStride<>(stride_));
  }
  [[nodiscard]] bool surroundings_intact() const {
    Scattered copy = *this;
    copy.view().setConstant(filler);
    return (copy.memory_.array() == filler).all();
  }

 private:
  static constexpr T filler = 12345;
  Eigen::Index size_;
  Eigen::Index offset_;
  Eigen::Index stride_;
  Vector<T> memory_;
};

/// One entry under a textbook rule, with the error that computing in T may have added up to.
template <class T>
struct Expected {
  textbook::Entry entry;
  long double tolerance = 0;
  long double longest_step = 0;

  void step(const std::string& rule, T g) {
    ++entry.t;
    const long double change = textbook::rules.at(rule)(entry, g);
    entry.x -= change;
    longest_step = std::max(longest_step, std::abs(change));
    tolerance += support::rounding<T> * ((2 * longest_step) + std::abs(entry.x));
    // RAdam's rho is 1999 minus nearly as much, which costs five of double's digits.
    if (rule == "RAdam") tolerance += 1e-10L * std::abs(change);
    // Subnormal state is flushed. Over an epsilon that is still next to nothing, but it can tip a
    // sign.
    tolerance += 1e10L * Limits<T>::min();
    if (entry.tie_margin < 100.0L * Limits<T>::min()) tolerance += 2e-4L;
  }
};

/// A run with options from tiny to beyond the range of T, and sometimes an x near its end.
template <class T>
Run<T> wild_run(support::Random& random, const catalog::Rule<T>& rule) {
  const auto sometimes = [&]() -> std::optional<double> {
    if (random.below(3) > 0) return std::nullopt;
    const int high = random.below(2) == 0 ? 2 : std::min(1000, Limits<T>::max_exponent + 8);
    return std::abs(with_exponent<double>(random, -100, high));
  };
  const catalog::Changes changes{.rate = sometimes().value_or(0.1),
                                 .epsilon = std::min(sometimes().value_or(1e-8), 1e20),
                                 .tuned = random.below(2) == 0};
  const descent::StepOptions options{
      .decoupled_decay = sometimes(),
      .l2 = sometimes().value_or(0),
      .clip_norm = sometimes(),
      .clip_value = sometimes(),
      .groups = {{.block = {"first", 0, 1}, .rate_scale = sometimes().value_or(1)}},
      .l1 = sometimes().value_or(0)};
  Run<T> run(rule.make(changes, options), 1 + random.below(40));
  if (random.below(4) == 0) run.x *= Limits<T>::max();
  return run;
}

/// Entries from subnormal to the largest finite number.
template <class T>
Vector<T> wild_gradient(support::Random& random, Eigen::Index size) {
  constexpr int top = Limits<T>::max_exponent - 1;
  const int reach = random.below(3);
  const int high = top - (reach * random.below(top));
  Vector<T> g(size);
  for (T& entry : g) {
    entry = with_exponent<T>(random, random.below(2) == 0 ? high : lowest_exponent<T>, high);
  }
  if (random.below(8) == 0) g[0] = Limits<T>::max();
  return g;
}

/// Tries a step, which must leave x and the state finite, and as they were if it is refused.
template <class T>
bool checked_step(Run<T>& run, const Vector<T>& g) {
  const Run<T> before = run;
  const bool taken = run.optimizer.try_step(run.x, g);
  const Vector<T> state = catalog::state_of(run.optimizer, g.size());
  REQUIRE((all_finite(run.x) && all_finite(state)));
  if (taken) return true;
  REQUIRE((same(run.x, before.x) && run.optimizer.steps() == before.optimizer.steps()));
  if (run.optimizer.steps() > 0) {
    REQUIRE(same(state, catalog::state_of(before.optimizer, g.size())));
  } else {  // Prodigy's last array is the start, which the first step that is taken writes again
    REQUIRE(
        state.head(state.size() - (run.optimizer.name() == "Prodigy" ? g.size() : 0)).isZero(0));
  }
  return false;
}

}  // namespace

TEMPLATE_TEST_CASE("NaN or infinity anywhere in g changes nothing", "", float, double) {
  using T = TestType;
  for_each_rule<T>([](const auto& rule) {
    using Options = descent::StepOptions;
    for (const Options& options : {Options{}, Options{.clip_norm = 1}, Options{.clip_value = 1}}) {
      Run<T> run(rule.make({}, options), 37);
      const Run<T> twin = run.advance(options.clip_value ? 0 : 2);
      const Vector<T> good = run.next_gradient();
      int accepted = 0;
      for (const double bad : {support::nan(), support::infinity(), -support::infinity()}) {
        for (Eigen::Index i = 0; i < good.size(); ++i) {
          Vector<T> g = good;
          g[i] = static_cast<T>(bad);
          accepted += run.optimizer.try_step(run.x, g) ? 1 : 0;
          if (i != 21) continue;
          CHECK_THAT(support::error_from<descent::NonFiniteGradient>(
                         [&] { run.optimizer.step(run.x, g); }),
                     ContainsSubstring("NaN or infinite at index 21"));
        }
      }
      CHECK(accepted == 0);
      CHECK(run.matches(twin));
    }
  });
}

TEST_CASE("a gradient whose square overflows is refused by the rules that square it") {
  const std::set<std::string> squareless{"GradientDescent",
                                         "DecayedGradientDescent",
                                         "Momentum",
                                         "Nesterov",
                                         "Adamax",
                                         "Rprop",
                                         "Lion",
                                         "Muon"};
  for_each_rule<float>([&](const auto& rule) {
    if (!rule.built_in) return;
    Run<float> run(rule.make(), 37);
    const Run<float> twin = run.advance(2);
    Vector<float> g = run.next_gradient();
    g[21] = 1e20F;
    if (squareless.contains(rule.name)) {
      CHECK(run.optimizer.try_step(run.x, g));
      return;
    }
    CHECK_THAT(
        support::error_from<descent::NonFiniteGradient>([&] { run.optimizer.step(run.x, g); }),
        ContainsSubstring("index 21") && ContainsSubstring("clip"));
    CHECK(run.matches(twin));
  });
}

TEST_CASE("a sum of squares that overflows is refused, and the entry is not frozen") {
  catalog::for_each_instruction_set([] {
    descent::AdaGrad<Vector<float>> adagrad;
    Vector<float> x = Vector<float>::Zero(37);
    const Vector<float> g = Vector<float>::Constant(37, 1e19F);
    for (int step = 0; step < 3; ++step) adagrad.step(x, g);
    CHECK_FALSE(adagrad.try_step(x, g));
    const float before = x[0];
    adagrad.step(x, Vector<float>(g / 10));
    CHECK_THAT(before - x[0], WithinRel(0.01F / std::sqrt(301.0F), 1e-4F));
  });
}

TEMPLATE_TEST_CASE("a tiny epsilon never gives a huge step", "", float, double) {
  using T = TestType;
  for_each_rule<T>([](const auto& rule) {
    for (const double epsilon : {0.0, 1e-60}) {
      auto optimizer = rule.make({.rate = 0.1, .epsilon = epsilon}, {.decoupled_decay = 0});
      Vector<T> x = Vector<T>::Zero(37);
      optimizer.step(x, Vector<T>(Vector<T>::Zero(37)));
      CHECK(same(x, Vector<T>::Zero(37)));
      for (const T g : {T(1e-30), Limits<T>::min() * 1024}) {
        optimizer.reset();
        for (int step = 0; step < 7; ++step) {
          x.setZero();
          optimizer.step(x, Vector<T>(Vector<T>::Constant(37, g)));
          REQUIRE(all_finite(x));
          CHECK(x.cwiseAbs().maxCoeff() <= 1.001);  // RMSProp's first step is ten rates long
        }
      }
    }
  });
}

TEST_CASE("nor does it when the squares of a steady gradient are too small to add up") {
  const float g = GENERATE(1e-19F, 1e-18F, 3e-18F, 1e-17F);
  for_each_rule<float>([g](const auto& rule) {
    if (rule.make({}).name() == "Rprop") return;  // its steps are meant to grow
    auto optimizer = rule.make({.rate = 0.1, .epsilon = 0}, {.decoupled_decay = 0});
    Vector<float> x(1);
    for (int step = 0; step < 3000; ++step)
      optimizer.step(x.setZero(), Vector<float>::Constant(1, g));
    CHECK(std::abs(x[0]) <= 0.11F);
  });
}

TEST_CASE("the largest epsilon that is allowed gives no NaN") {
  for_each_rule<float>([](const auto& rule) {
    CHECK(all_finite(Run<float>(rule.make({.epsilon = 1e20}), 19).advance(7).x));
  });
}

TEST_CASE("decaying state never turns subnormal, and the floating-point mode is kept") {
  const int rounding_mode = std::fegetround();
  const float subnormal = as_the_processor_sees(Limits<float>::denorm_min());
  for_each_rule<float>([](const auto& rule) {
    Run<float> run(rule.make({.tuned = true}), 19);
    run.advance(1);
    const Vector<float> zero = Vector<float>::Zero(19);
    Eigen::Index subnormals = 0;
    for (int round = 0; round < 80; ++round) {
      for (int step = 0; step < 25; ++step) run.optimizer.step(run.x, zero);
      const Eigen::ArrayXf state = catalog::state_of(run.optimizer, 19).cwiseAbs();
      subnormals += (state > 0 && state < Limits<float>::min()).count();
    }
    CHECK(subnormals == 0);
  });
  CHECK(std::fegetround() == rounding_mode);
  CHECK(as_the_processor_sees(Limits<float>::denorm_min()) == subnormal);
}

TEMPLATE_TEST_CASE("steps agree with long double at any size, alignment, stride and magnitude", "",
                   float, double) {
  using T = TestType;
  if (Limits<long double>::max_exponent < 2 * Limits<T>::max_exponent) return;
  for (const auto& rule : catalog::rules<T>()) {
    if (!textbook::rules.contains(rule.name)) continue;
    support::Random random;
    for (const Eigen::Index size : {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65}) {
      INFO("rule " << rule.name << ", size " << size);
      std::vector<Vector<T>> gradients(8, Vector<T>(size));
      std::vector<Expected<T>> expected(static_cast<std::size_t>(size));
      for (Eigen::Index i = 0; i < size; ++i) {
        // Squares stay finite, so no step may be refused.
        const int high = (Limits<T>::max_exponent / 2) - 2;
        const int level =
            i % 2 == 0 ? random.below(80) - 40 : high - random.below(high - lowest_exponent<T>);
        for (Vector<T>& g : gradients) {
          g[i] = with_exponent<T>(random, level - 3, level);
          expected.data()[i].step(rule.name, g[i]);
        }
      }
      catalog::for_each_instruction_set([&] {
        Scattered<T> x(random, size);
        Scattered<T> g(random, size);
        x.view().setZero();
        auto optimizer = rule.make();
        for (const Vector<T>& gradient : gradients) optimizer.step(x.view(), g.view() = gradient);
        long double worst = 0;
        for (Eigen::Index i = 0; i < size; ++i) {
          const Expected<T>& e = expected.data()[i];
          worst = std::max(worst, std::abs(x.view()[i] - e.entry.x) / e.tolerance);
        }
        REQUIRE(all_finite(x.view()));
        CHECK(worst <= 1);
        CHECK(x.surroundings_intact());
      });
    }
  }
}

TEMPLATE_TEST_CASE("a step leaves everything finite or changes nothing", "", float, double) {
  support::Random random;
  for_each_rule<TestType>([&](const auto& rule) {
    int refused = 0;
    for (int trial = 0; trial < 100; ++trial) {
      Run<TestType> run = wild_run(random, rule);
      for (int step = 0; step < 10; ++step) {
        INFO("trial " << trial << ", step " << step);
        refused += checked_step(run, wild_gradient<TestType>(random, run.x.size())) ? 0 : 1;
      }
    }
    // Both outcomes are well tried.
    CHECK(refused > 20);
    CHECK(refused < 900);
  });
}

}  // namespace extremes_test
