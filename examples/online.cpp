// Online learning: one step for each reading of a stream, none of which is kept. A constant rate
// follows a change in the stream; a decaying one is smoother, but has all but stopped listening.
#include <descent/descent.hpp>
#include <optional>
#include <random>

#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::Vector2d;

namespace {

struct Reading {
  double input;
  double output;
};

// Gives gain * input + 0.5 + noise, until it is switched off. Its gain jumps once.
class Sensor {
 public:
  [[nodiscard]] double gain() const { return count_ < 1000 ? 2 : 3; }

  std::optional<Reading> next() {
    if (++count_ > 2000 && std::bernoulli_distribution(0.01)(random_)) return std::nullopt;
    const double input = normal_(random_);
    return Reading{input, gain() * input + 0.5 + 0.3 * normal_(random_)};
  }

 private:
  int count_ = 0;
  std::mt19937 random_{1};
  std::normal_distribution<> normal_;
};

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "One step for each reading of a stream. A constant learning rate follows a "
                    "change in the stream. A decaying rate is smoother, and adapts slowly.");
  support::Table table("A sensor with gain 3 and offset 0.5 at the end",
                       {"rate", "readings", "gain", "offset"});
  support::Panel panel{.title = "Learning a sensor's gain from a stream",
                       .x = {.label = "readings seen"},
                       .y = {.label = "gain"},
                       .legend = support::Legend::bottom_right};
  support::Points truth;

  const auto follow = [&](const char* label, const descent::LearningRate& rate) {
    descent::GradientDescent<Vector2d> optimizer({.learning_rate = rate});
    Vector2d model(0, 0);  // gain and offset
    Sensor sensor;
    support::Points gains;
    truth.clear();
    while (const auto reading = sensor.next()) {
      const Vector2d features(reading->input, 1);
      optimizer.step(model, (model.dot(features) - reading->output) * features);
      gains.push_back({static_cast<double>(optimizer.steps()), model[0]});
      truth.push_back({gains.back().x, sensor.gain()});
    }
    table.add_row(label, optimizer.steps(), model[0], model[1]);
    panel.add(label, gains);
  };

  follow("constant rate 0.03", 0.03);
  follow("rate 0.1 / (1 + 0.1 t)", descent::schedule::inverse_time(0.1, 0.1));

  table.print();
  support::draw("online", panel.add("true gain", truth, support::Style::guide));
}
