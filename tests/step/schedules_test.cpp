#include <descent/schedules.hpp>

#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/reference.hpp"

namespace schedules_test {

namespace schedule = descent::schedule;

TEST_CASE("schedules follow PyTorch and Optax") {
  const std::map<std::string, descent::LearningRate> schedules{
      {"cosine", schedule::cosine(0.2, 19, 0.01)},
      {"cosine_restarts", schedule::cosine_restarts(0.2, 6)},
      {"cosine_restarts_growing", schedule::cosine_restarts(0.2, 2, 3, 0.01)},
      {"one_cycle", schedule::one_cycle(0.2, 20)},
      {"piecewise", schedule::piecewise(0.2, {{3, 0.02}, {11, 0.002}})},
      {"linear", schedule::linear(0.2, 0.05, 12)},
      {"exponential", schedule::exponential(0.2, 0.5, 4)},
      {"warmup_cosine", schedule::warmup(5, schedule::cosine(0.2, 10))},
      {"warmup_stable_decay", schedule::warmup_stable_decay(0.2, 4, 5, 8, 0.01)}};
  for (const auto& [name, rate] : schedules) {
    // Backwards, which a schedule with a memory would get wrong.
    for (std::size_t step = 20; step-- > 0;) {
      INFO(name << " at step " << step);
      CHECK_THAT(rate(static_cast<std::int64_t>(step)),
                 WithinAbs(support::reference("schedule/" + name).at(step), 1e-15));
    }
  }
  CHECK_THAT(schedule::inverse_time(1, 0.1)(50), WithinRel(1.0 / 6, 1e-15));
}

TEST_CASE("a schedule with an end holds its last value") {
  for (const std::int64_t step : {std::int64_t{1'000'000'000}, std::int64_t{1} << 40U}) {
    CHECK(schedule::cosine(0.2, 8)(step) == 0);
    CHECK_THAT(schedule::cosine(0.2, 8, 0.01)(step), WithinRel(0.01, 1e-14));
    CHECK_THAT(schedule::linear(0.2, 0.05, 8)(step), WithinRel(0.05, 1e-14));
    CHECK_THAT(schedule::one_cycle(0.25, 8)(step), WithinRel(1e-6, 1e-9));
    CHECK_THAT(schedule::warmup_stable_decay(1, 2, 2, 2, 0.1)(step), WithinRel(0.1, 1e-14));
    CHECK(schedule::piecewise(1, {{5, 0.5}})(step) == 0.5);
    CHECK(schedule::cosine_restarts(0.2, 8)(step) == 0.2);
  }
}

TEST_CASE("a phase of no steps gives finite rates or is refused") {
  CHECK(schedule::warmup(0, 0.3)(0) == 0.3);
  CHECK(schedule::warmup_stable_decay(0.3, 0, 1, 0)(0) == 0.3);
  CHECK(schedule::warmup_stable_decay(0.3, 0, 0, 0)(0) == 0);
  CHECK(schedule::one_cycle(0.3, 2, 0)(0) == 0.3);
  CHECK_REJECTED("steps is 0", schedule::cosine(1, 0));
  CHECK_REJECTED("steps is 0", schedule::linear(1, 0, 0));
  CHECK_REJECTED("steps is 0", schedule::exponential(1, 0.5, 0));
  CHECK_REJECTED("steps is 1", schedule::one_cycle(1, 1));
  CHECK_REJECTED("period is 0", schedule::cosine_restarts(1, 0));
}

TEST_CASE("a schedule refuses what could give a bad rate") {
  CHECK_REJECTED("peak", schedule::cosine(-1, 8));
  CHECK_REJECTED("peak", schedule::cosine(support::nan(), 8));
  CHECK_REJECTED("decay", schedule::inverse_time(1, -0.1));
  CHECK_REJECTED("factor", schedule::exponential(1, 2));
  CHECK_REJECTED("steps is -1", schedule::warmup(-1, 0.1));
  CHECK_REJECTED("the next change", schedule::piecewise(1, {{5, 0.5}, {5, 0.1}}));
}

}  // namespace schedules_test
