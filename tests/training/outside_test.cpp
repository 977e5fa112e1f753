// An optimizer that the library does not know, in each driver.

#include "lookahead.hpp"

#include "fit.hpp"
#include "support/errors.hpp"
#include "support/numbers.hpp"
#include "support/scratch.hpp"

namespace outside_test {
namespace {

using descent::Stop;
using fit::Vector;
using Descent = descent::GradientDescent<Vector>;

/// 1e6 a + (b - 1)².
double steep_wall(const Vector& x, Vector& g) {
  g << 1e6, 2 * (x[1] - 1);
  return (1e6 * x[0]) + ((x[1] - 1) * (x[1] - 1));
}

/// A class that derives from an optimizer has its own step called.
struct Reversed : Descent {
  using Descent::Descent;
  void step(Vector& x, const Vector& g) { Descent::step(x, -g); }
};

}  // namespace

TEST_CASE("minimize runs an optimizer from outside, with bounds and clipping") {
  // Two steps at rate 1/4 on (b - 1)² go from 0 to 3/4, and Lookahead goes back to half of that.
  const Lookahead lookahead(Descent({.learning_rate = 0.25}, {.clip_norm = 2}), 2);
  const auto run = [&](std::int64_t iterations) {
    return descent::minimize(Lookahead(lookahead), steep_wall, Vector::Zero(2),
                             {.max_iterations = iterations, .bounds = {0, 5}});
  };
  CHECK(run(2).x == Vector{{0, 0.375}});
  const auto result = run(1000);
  CHECK(result.converged());
  CHECK(result.x.isApprox(Vector{{0, 1}}, 1e-7));
}

TEST_CASE("clip_norm leaves out the entries that a bound blocks") {
  const auto result =
      descent::minimize(Descent({.learning_rate = 0.1}, {.clip_norm = 1}), steep_wall,
                        Vector::Zero(2), {.max_iterations = 200, .bounds = {0, 5}});
  CHECK(result.converged());
  CHECK(result.x.isApprox(Vector{{0, 1}}, 1e-7));
}

TEST_CASE("a derived optimizer's own step is used, and its refusal ends the run") {
  CHECK(descent::minimize(Reversed({.learning_rate = 1}), steep_wall, Vector::Zero(2),
                          {.max_iterations = 1})
            .x == Vector{{1e6, -2}});
  const auto overflow =
      descent::minimize(Reversed({.learning_rate = 1e305}), steep_wall, Vector::Zero(2));
  CHECK((overflow.stop == Stop::non_finite && overflow.x.isZero(0)));
}

TEST_CASE("train runs, saves and resumes an optimizer from outside") {
  const support::Scratch folder;
  const auto run = [](std::int64_t period, std::int64_t epochs,
                      const std::filesystem::path& checkpoint) {
    return descent::train(
        Lookahead(descent::Adam<Vector>({.learning_rate = 0.1}), period), fit::loss, fit::start(),
        fit::sample_count,
        {.epochs = epochs, .batch_size = 10, .checkpoint = checkpoint, .average = 0.5},
        descent::ReduceOnPlateau<Vector>());
  };
  run(3, 2, folder / "run");  // 22 updates: in the middle of a period
  CHECK_THROWS_WITH(run(4, 40, folder / "run"), ContainsSubstring("\"period = 3\" there"));
  const auto resumed = run(3, 40, folder / "run");
  CHECK(resumed.resumed_iterations == 22);
  CHECK(resumed.x == run(3, 40, "").x);
  CHECK(resumed.x.isApprox(fit::solution(), 1e-6));
}

}  // namespace outside_test
