// Online learning with train_on: one step for each reading of a stream, none of which is kept.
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

  std::optional<Reading> operator()() {
    if (++count_ > 2000 && std::bernoulli_distribution(0.01)(random_)) return std::nullopt;
    const double input = normal_(random_);
    return Reading{input, gain() * input + 0.5 + 0.3 * normal_(random_)};
  }

 private:
  int count_ = 0;
  std::mt19937 random_{1};
  std::normal_distribution<> normal_;
};

// The model is a gain and an offset.
double loss(const Vector2d& model, const Reading& reading, Vector2d& g) {
  const Vector2d features(reading.input, 1);
  const double error = model.dot(features) - reading.output;
  g = error * features;
  return error * error / 2;
}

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
    Sensor sensor;
    support::Points gains;
    truth.clear();
    const auto record = [&](const descent::Iterate<Vector2d>& at) {
      gains.push_back({static_cast<double>(at.iteration), at.x[0]});
      truth.push_back({gains.back().x, sensor.gain()});
    };
    const auto result =
        descent::train_on(descent::GradientDescent<Vector2d>({.learning_rate = rate}), loss,
                          Vector2d(0, 0), sensor, {}, record);
    table.add_row(label, result.iterations, result.x[0], result.x[1]);
    panel.add(label, gains);
  };

  follow("constant rate 0.03", 0.03);
  follow("rate 0.1 / (1 + 0.1 t)", descent::schedule::inverse_time(0.1, 0.1));

  table.print();
  support::draw("online", panel.add("true gain", truth, support::Style::guide));
}
