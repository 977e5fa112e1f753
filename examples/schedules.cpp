#include <cstdint>
#include <descent/schedules.hpp>

#include "support/figure.hpp"
#include "support/table.hpp"

int main(int argc, char** argv) {
  support::describe(
      argc, argv,
      "Every learning-rate schedule. Any of them can be given in place of a constant rate.");
  support::Table table("The rate at a step", {"schedule", "0", "10", "50", "99"});
  support::Figure figure{.title = "Learning-rate schedules", .columns = 3};

  const auto show = [&](const char* call, const descent::LearningRate& rate) {
    table.add_row(call, rate(0), rate(10), rate(50), rate(99));
    const auto at = [&](double step) { return rate(static_cast<std::int64_t>(step)); };
    support::Panel panel{.title = call,
                         .x = {.label = "step"},
                         .y = {.label = "rate", .range = {{-0.03, 1.05}}},
                         .legend = support::Legend::none};
    figure.panels.push_back(panel.add("rate", support::sample(at, {0, 120}, 121)));
  };

  namespace schedule = descent::schedule;
  show("linear(1, 0.1, 100)", schedule::linear(1, 0.1, 100));
  show("cosine(1, 100)", schedule::cosine(1, 100));
  show("warmup(20, cosine(1, 80))", schedule::warmup(20, schedule::cosine(1, 80)));
  show("inverse_time(1, 0.1)", schedule::inverse_time(1, 0.1));
  show("exponential(1, 0.5, 25)", schedule::exponential(1, 0.5, 25));
  show("piecewise(1, {{40, 0.3}, {80, 0.1}})", schedule::piecewise(1, {{40, 0.3}, {80, 0.1}}));
  show("cosine_restarts(1, 15, 2)", schedule::cosine_restarts(1, 15, 2));
  show("one_cycle(1, 100)", schedule::one_cycle(1, 100));
  show("warmup_stable_decay(1, 10, 60, 30)", schedule::warmup_stable_decay(1, 10, 60, 30));

  table.print();
  support::draw("schedules", figure);
}
