// What every rule promises, on every instruction set.

#include <Eigen/SparseCore>
#include <descent/checkpoint.hpp>
#include <descent/schedules.hpp>
#include <sstream>

#include "custom_rule.hpp"
#include "rules/catalog.hpp"
#include "support/allocations.hpp"
#include "support/errors.hpp"

namespace contract_test {
namespace {

using catalog::for_each_rule;
using catalog::Run;
using catalog::Vector;
using support::same;

/// Whole registers of every width, and a tail.
constexpr Eigen::Index size = 37;

const descent::StepOptions busy{.decoupled_decay = 0.1,
                                .l2 = 0.2,
                                .clip_norm = 2,
                                .clip_value = 0.4,
                                .groups = {{.block = {"slow", 3, 9}, .rate_scale = 0.5},
                                           {.block = {"fixed", 20, 4}, .frozen = true},
                                           {.block = {"sparse", 26, 7}, .l1 = 0.1}}};

template <class T>
Eigen::SparseVector<T> every_third(const Vector<T>& dense) {
  Eigen::SparseVector<T> sparse(dense.size());
  for (Eigen::Index i = 1; i < dense.size(); i += 3) sparse.insert(i) = dense[i];
  return sparse;
}

/// A rule from outside the library, which notes how many entries it is given at a time.
struct Watched : QuasiHyperbolic {
  static inline Eigen::Index width = 0;

  template <descent::Real T>
  static auto prepare(const Options& o, descent::Tick tick, Memory& memory) {
    return [update = QuasiHyperbolic::prepare<T>(o, tick, memory)](const auto& x, const auto& g,
                                                                   auto& mean) {
      width = std::remove_cvref_t<decltype(g)>::width;
      return update(x, g, mean);
    };
  }
};

}  // namespace

TEST_CASE("a rule from outside the library runs on whole registers") {
  const std::map<std::string_view, Eigen::Index> widths{
      {"portable", 4}, {"avx2", 8}, {"avx512", 16}};
  catalog::for_each_instruction_set([&] {
    catalog::Any<float> outside = descent::RuleOptimizer<Watched, Vector<float>>(
        {.learning_rate = 1, .beta = 0.75, .nu = 0.5});
    Vector<float> x = Vector<float>::Zero(size);
    outside.step(x, Vector<float>(Vector<float>::Ones(size)));
    CHECK(same(x, Vector<float>::Constant(size, -0.625F)));
    CHECK(Watched::width == widths.at(descent::to_string(descent::instruction_set())));
  });
}

TEMPLATE_TEST_CASE("a step goes downhill, is counted, and leaves g alone", "", float, double) {
  for_each_rule<TestType>([](const auto& rule) {
    Run<TestType> run(rule.make(), size);
    const Vector<TestType> start = run.x;
    const Vector<TestType> g = 2 * start;
    run.optimizer.step(run.x, g);
    CHECK(((run.x - start).array() * start.array() < 0).all());
    CHECK(run.optimizer.steps() == 1);
    CHECK(same(g, 2 * start));
  });
}

TEMPLATE_TEST_CASE("a copy continues on its own, and reset is as new", "", float, double) {
  for_each_rule<TestType>([](const auto& rule) {
    const auto make = [&] { return rule.make({.rate = descent::schedule::cosine(0.1, 9)}, busy); };
    Run<TestType> run(make(), size);
    Run<TestType> copy = run.advance(2);
    run.advance(5);
    CHECK(copy.matches(Run<TestType>(make(), size).advance(2)));
    CHECK(copy.advance(5).matches(run));

    for (const Eigen::Index next_size : {size, size + 30, size}) {
      run.optimizer.set_learning_rate(3);
      run.optimizer.scale_learning_rate(2);
      run.optimizer.reset();
      run = {std::move(run.optimizer), next_size};
      CHECK(run.advance(8).matches(Run<TestType>(make(), next_size).advance(8)));
    }
  });
}

TEMPLATE_TEST_CASE("a checkpoint continues the run to the bit", "", float, double) {
  for_each_rule<TestType>([](const auto& rule) {
    Run<TestType> resumed(rule.make({.rate = descent::schedule::cosine(0.1, 9)}, busy), size);
    const Run<TestType> saved = Run<TestType>(resumed).advance(6);
    std::stringstream file;
    descent::save(file, saved.optimizer, saved.x);
    descent::load(file, resumed.optimizer, resumed.x);
    CHECK(resumed.matches(saved));
  });
}

TEMPLATE_TEST_CASE("the caller's mistakes are refused with nothing changed", "", float, double) {
  for_each_rule<TestType>([](const auto& rule) {
    Run<TestType> run(rule.make(), size);
    const Run<TestType> twin = run.advance(2);
    Vector<TestType> longer = Vector<TestType>::Ones(size + 1);
    CHECK_REJECTED("size 38, but must have size 37", run.optimizer.step(run.x, longer));
    CHECK_REJECTED("size 38, but must have size 37", run.optimizer.step(longer, longer));
    for (const double rate : {-0.1, support::nan(), support::infinity()}) {
      CHECK_REJECTED("learning_rate", rule.make({.rate = rate}));
      CHECK_REJECTED("learning_rate", run.optimizer.set_learning_rate(rate));
      Run<TestType> scheduled = twin;
      scheduled.optimizer.set_learning_rate([rate](std::int64_t) { return rate; });
      CHECK_REJECTED("learning_rate", scheduled.advance(1));
      scheduled.optimizer.set_learning_rate(rule.make().learning_rate());
      CHECK(scheduled.matches(twin));
    }
    CHECK(run.matches(twin));
  });
}

TEMPLATE_TEST_CASE("an empty vector is fine", "", float, double) {
  for_each_rule<TestType>([](const auto& rule) {
    CHECK(Run<TestType>(rule.make({}, {.l2 = 1, .clip_norm = 1}), 0).advance(2).optimizer.steps() ==
          2);
  });
}

TEMPLATE_TEST_CASE("only the first step allocates", "", float, double) {
  if (!support::allocations_are_counted()) return;
  for_each_rule<TestType>([](const auto& rule) {
    for (const descent::StepOptions& options : {descent::StepOptions{}, busy}) {
      Run<TestType> run(rule.make({.rate = descent::schedule::cosine(0.1, 9)}, options), size);
      const Vector<TestType> g = run.advance(1).next_gradient();
      const Eigen::SparseVector<TestType> sparse = every_third(g);
      if (rule.takes_lazy_steps()) run.optimizer.lazy_step(run.x, sparse);  // for its penalty
      CHECK(support::count_allocations([&] {
              run.optimizer.step(run.x, g);
              run.optimizer.step(run.x, sparse);
              if (rule.takes_lazy_steps()) run.optimizer.lazy_step(run.x, sparse);
            }) == 0);
    }
  });
}

TEMPLATE_TEST_CASE("a group acts like an optimizer of its own", "", float, double) {
  using T = TestType;
  descent::Layout layout;
  const descent::Block weights = layout.add("weights", 7, 3);
  const descent::Block bias = layout.add("bias", 18);
  const descent::Block fixed = layout.add("fixed", 5);
  const descent::Block rest = layout.add("rest", 19);
  for_each_rule<T>([&](const auto& rule) {
    if (rule.name == "Prodigy") return;  // all entries share its estimate of the distance
    Run<T> whole(rule.make({.rate = 0.04},
                           {.decoupled_decay = 0.1,
                            .l2 = 0.3,
                            .groups = {{.block = fixed, .frozen = true}, {bias, 0.25, 0.7, 0.0}}}),
                 layout.size());
    auto usual = rule.make({.rate = 0.04}, {.decoupled_decay = 0.1, .l2 = 0.3});
    std::vector<std::pair<descent::Block, catalog::Any<T>>> parts{
        {weights, usual},
        {bias, rule.make({.rate = 0.01}, {.decoupled_decay = 0.7})},
        {rest, usual}};
    const Vector<T> start = whole.x;
    Vector<T> x = start;
    for (int step = 0; step < 8; ++step) {
      Vector<T> g = whole.next_gradient();
      g[fixed.offset + 2] = static_cast<T>(support::nan());
      whole.optimizer.step(whole.x, g);
      for (auto& [block, optimizer] : parts) optimizer.step(block.vector(x), block.vector(g));
    }
    REQUIRE(support::all_finite(whole.x));
    CHECK((whole.x - x).cwiseAbs().maxCoeff() <= support::rounding<T>);
    CHECK(same(fixed.vector(whole.x), fixed.vector(start)));
  });
}

TEMPLATE_TEST_CASE("a sparse gradient gives the dense result", "", float, double) {
  for_each_rule<TestType>([](const auto& rule) {
    Run<TestType> run(rule.make({}, busy), size);
    Run<TestType> dense = run.advance(2);
    const Eigen::SparseVector<TestType> g = every_third(run.next_gradient());
    run.optimizer.step(run.x, g);
    dense.optimizer.step(dense.x, Vector<TestType>(g));
    CHECK(run.matches(dense));
  });
}

TEMPLATE_TEST_CASE("a lazy step moves the stored entries and no others", "", float, double) {
  for_each_rule<TestType>([](const auto& rule) {
    Run<TestType> lazy(rule.make({}, {.decoupled_decay = 0.1, .l2 = 0.2, .clip_value = 0.4}), size);
    Run<TestType> dense = lazy.advance(2);
    const auto all_of = [](const Run<TestType>& run) {
      const Vector<TestType> state = catalog::state_of(run.optimizer, size);
      return (Vector<TestType>(size + state.size()) << run.x, state).finished();
    };
    Vector<TestType> expected = all_of(lazy);
    const Eigen::SparseVector<TestType> g = every_third(lazy.next_gradient());
    if (!rule.takes_lazy_steps()) {
      CHECK_REJECTED("cannot take a lazy step", lazy.optimizer.lazy_step(lazy.x, g));
      CHECK(lazy.matches(dense));
      return;
    }
    lazy.optimizer.lazy_step(lazy.x, g);
    const Vector<TestType> stepped = all_of(dense.advance(1));
    for (Eigen::Index i = 0; i < expected.size(); ++i) {
      if (i % size % 3 == 1) expected[i] = stepped[i];
    }
    CHECK(same(all_of(lazy), expected));
    CHECK(lazy.optimizer.steps() == 3);
  });
}

#ifdef _OPENMP
TEMPLATE_TEST_CASE("any number of threads gives the same bits", "", float, double) {
  constexpr Eigen::Index large =
      (descent::detail::tiles_worth_threads + 2) * descent::detail::tile_size<TestType> + 13;
  const auto g = support::Random().filled<Vector<TestType>>(large);
  for (const auto& rule : catalog::rules<TestType>()) {
    INFO("rule " << rule.name);
    const auto end_with = [&](int threads) {
      descent::StepOptions options = busy;
      options.threads = threads;
      catalog::Any<TestType> optimizer = rule.make({}, options);
      Vector<TestType> x = g;
      for (int step = 0; step < 2; ++step) optimizer.step(x, g);
      return x;
    };
    const Vector<TestType> expected = end_with(1);
    CHECK(same(end_with(2), expected));
    CHECK(same(end_with(3), expected));
  }
}
#endif

// -ffast-math lets the compiler regroup and approximate the portable arithmetic.
#ifndef __FAST_MATH__
TEMPLATE_TEST_CASE("all instruction sets give the same bits", "", float, double) {
  for (const auto& rule : catalog::rules<TestType>()) {
    INFO("rule " << rule.name);
    const Run<TestType> start(rule.make({}, busy), 5 * size);
    const Vector<TestType> expected = Run<TestType>(start).advance(8).x;
    catalog::for_each_instruction_set(
        [&] { CHECK(same(Run<TestType>(start).advance(8).x, expected)); });
  }
}
#endif

TEMPLATE_TEST_CASE("the short cut for tiny sizes agrees with the kernel", "", float, double) {
  using T = TestType;
  for (const auto& rule : catalog::rules<T>()) {
    for (Eigen::Index tiny = 1; tiny <= 5; ++tiny) {
      INFO("rule " << rule.name << ", size " << tiny);
      support::Random random;
      std::vector<Vector<T>> gradients(12);
      for (Vector<T>& g : gradients) g = random.filled<Vector<T>>(tiny);
      gradients[3][tiny - 1] = static_cast<T>(support::nan());
      gradients[9][0] = std::numeric_limits<T>::max() / 4;
      gradients[10][0] = std::numeric_limits<T>::max();
      Run<T> run(rule.make(), tiny);
      Vector<T> x = run.x;
      rule.step_directly(x, gradients);
      for (const Vector<T>& g : gradients) static_cast<void>(run.optimizer.try_step(run.x, g));
      REQUIRE(support::all_finite(x));
      for (Eigen::Index i = 0; i < tiny; ++i) {
        CHECK_THAT(double{x[i]}, WithinRel(double{run.x[i]}, support::rounding<T>));
      }
    }
  }
}

}  // namespace contract_test
