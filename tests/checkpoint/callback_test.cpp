// Callbacks that meet at the end of an epoch, in runs that are resumed there.

#include <descent/descent.hpp>
#include <optional>
#include <stdexcept>
#include <vector>

#include "support/errors.hpp"
#include "support/scratch.hpp"

namespace callback_test {
namespace {

using descent::Control;
using descent::Stop;
using Descent = descent::GradientDescent<double>;
using Epoch = descent::Epoch<double>;

/// A slope of -1, so that x counts the updates at a rate of 1.
template <class B>
double slope(double x, const B& /*batch*/, double& g) {
  g = -1;
  return -x;
}
Descent unit_steps() { return Descent({.learning_rate = 1}); }

/// Two batches an epoch.
struct Source {
  int drawn = 0;

  std::optional<int> operator()() { return ++drawn % 3 == 0 ? std::nullopt : std::optional(drawn); }
  void remember(const descent::StateVisitor& keep) { keep(drawn); }
};

}  // namespace

TEST_CASE("a run stays stopped early though another callback stopped it in the same epoch") {
  const support::Scratch folder;
  const auto validation = [](double x) { return x == 2 ? 5 : -x; };  // it rises in epoch 2 alone
  const auto run = [&](std::int64_t last_epoch) {
    return descent::train(
        unit_steps(), slope<descent::Batch>, 0.0, 1,
        {.epochs = 9, .checkpoint = folder / "run", .validation = validation},
        [&](const Epoch& epoch) {
          return epoch.epoch == last_epoch ? Control::stop : Control::proceed;
        },
        descent::EarlyStopping<double>({.patience = 1}));
  };
  for (const std::int64_t last_epoch : {2, 99}) {
    const auto result = run(last_epoch);
    CHECK(result.stop == Stop::early_stopping);
    CHECK(result.epochs == 2);
    CHECK(result.x == 1);
  }
}

TEST_CASE("an epoch whose callback throws is not counted twice on resuming") {
  const support::Scratch folder;
  descent::History history;
  const auto run = [&](bool throws) {
    return descent::train_on(unit_steps(), slope<int>, 0.0, Source(),
                             {.epochs = 2, .checkpoint = folder / "run", .checkpoint_every = 1},
                             history, [&](const Epoch& /*epoch*/) {
                               if (throws) throw std::runtime_error("the log is full");
                             });
  };
  CHECK_THROWS_WITH(run(true), "the log is full");
  const auto result = run(false);
  CHECK(result.resumed_iterations == 1);
  CHECK(result.x == 4);
  CHECK(history.rows().size() == 2);
}

TEST_CASE("a callback may overload its call for iterates and epochs, and need not be const") {
  struct Both {
    std::vector<std::int64_t> seen;
    double point = 7;

    void operator()(const descent::Iterate<double>& at) { seen.push_back(at.iteration); }
    Control operator()(const Epoch& epoch) {
      seen.push_back(-epoch.epoch);
      return epoch.epoch == 2 ? Control::stop : Control::proceed;
    }
    // NOLINTBEGIN(*-make-member-function-const, *-convert-member-functions-to-static)
    const double* best_point() { return &point; }
    Stop stop_reason() { return Stop::time_limit; }
    // NOLINTEND(*-make-member-function-const, *-convert-member-functions-to-static)
  } both;
  int generic_calls = 0;
  const auto result =
      descent::train(unit_steps(), slope<descent::Batch>, 0.0, 2, {.epochs = 9, .batch_size = 1},
                     both, [&](const auto& /*at*/) { ++generic_calls; });
  CHECK(both.seen == std::vector<std::int64_t>{0, 1, -1, 2, 3, -2});
  CHECK(generic_calls == 4);
  CHECK(result.x == 7);
  CHECK(result.stop == Stop::time_limit);
}

TEST_CASE("a callback may keep the state of a loss that is a lambda") {
  struct Counter {
    double calls = 0;

    static void on_epoch(const Epoch& /*epoch*/) {}
    void remember(const descent::StateVisitor& keep) { keep(calls); }
  };
  const support::Scratch folder;
  const auto run = [&](std::int64_t epochs, std::int64_t fatal_iteration = -1) {
    Counter counter;
    const auto loss = [&](double /*x*/, const descent::Batch& batch, double& g) {
      if (batch.iteration == fatal_iteration) throw std::runtime_error("no data");
      g = -++counter.calls;
      return 1.0;
    };
    return descent::train(unit_steps(), loss, 0.0, 2,
                          {.epochs = epochs, .batch_size = 1, .checkpoint = folder / "run"},
                          counter);
  };
  CHECK_THROWS_WITH(run(2, 3), "no data");
  CHECK(run(2).x == 1 + 2 + 3 + 4);
  CHECK(run(3).x == 1 + 2 + 3 + 4 + 5 + 6);
}

TEST_CASE("a schedule of the user's own that a callback sets at the first update is restored") {
  const support::Scratch folder;
  const auto run = [&](std::int64_t last_iteration) {
    Descent optimizer = unit_steps();
    const auto watch = [&](const descent::Iterate<double>& at) {
      if (at.iteration == 0) {
        optimizer.set_learning_rate([](std::int64_t t) { return static_cast<double>(t + 2); });
      }
      return at.iteration == last_iteration ? Control::stop : Control::proceed;
    };
    return descent::train(optimizer, slope<descent::Batch>, 0.0, 1,
                          {.epochs = 4, .checkpoint = folder / "run"}, watch);
  };
  CHECK(run(1).x == 2 + 3);
  CHECK(run(99).x == 2 + 3 + 4 + 5);
}

}  // namespace callback_test
