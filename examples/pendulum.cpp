// Predictive control: in each period, plan the next seconds and apply the plan's first torque.
#include <cmath>
#include <descent/descent.hpp>
#include <descent/sparse.hpp>
#include <numbers>

#include "support/figure.hpp"
#include "support/table.hpp"

using Eigen::VectorXd;

namespace {

constexpr double gravity = 4;
constexpr double most_torque = 2.5;  // too little to lift the pendulum directly
constexpr double period = 0.1;
constexpr Eigen::Index steps = 50;

struct State {
  double angle;  // from upright
  double speed;
};

// The real pendulum has friction, of which the controller knows nothing.
State simulate(State state, double torque) {
  constexpr int parts = 100;
  for (int k = 0; k < parts; ++k) {
    state.speed +=
        period / parts * ((gravity * std::sin(state.angle)) + torque - (0.02 * state.speed));
    state.angle += period / parts * state.speed;
  }
  return state;
}

// A plan has three entries for each step: the torque, and the angle and the speed after it.
auto planning_problem(const State& now) {
  const auto cost = descent::autodiff([](const auto& plan) {
    const auto step = plan.reshaped(3, steps);
    return period * (2 * step.row(0).squaredNorm() + 2 * step.row(1).squaredNorm() +
                     step.row(2).squaredNorm()) +
           100 * plan.tail(2).squaredNorm();  // so that it ends upright and at rest
  });
  // The trapezoidal rule for angle'' = gravity sin(angle) + torque.
  const auto dynamics = descent::sparse_autodiff([&now]<class Plan>(const Plan& plan) {
    using std::sin;
    using T = typename Plan::Scalar;
    Eigen::VectorX<T> defects(2 * steps);
    T angle = now.angle;
    T speed = now.speed;
    for (Eigen::Index k = 0; k < steps; ++k) {
      const T pull = gravity * (sin(angle) + sin(plan[(3 * k) + 1])) / 2;
      defects[2 * k] = plan[(3 * k) + 1] - angle - period * (speed + plan[(3 * k) + 2]) / 2;
      defects[(2 * k) + 1] = plan[(3 * k) + 2] - speed - period * (pull + plan[3 * k]);
      angle = plan[(3 * k) + 1];
      speed = plan[(3 * k) + 2];
    }
    return defects;
  });
  return descent::subject_to(cost, descent::constraint::equal_to(dynamics, 0));
}

}  // namespace

int main(int argc, char** argv) {
  support::describe(argc, argv,
                    "A weak motor swings a pendulum up and holds it against a push. SQP plans the "
                    "next 5 s ten times a second, and each solve starts from the one before.");
  State now{std::numbers::pi, 0};
  const auto problem = planning_problem(now);
  const VectorXd most = Eigen::Vector3d(most_torque, 10, 10).replicate(steps, 1);
  VectorXd plan = Eigen::Vector3d(0, now.angle, 0).replicate(steps, 1);
  descent::SQP<VectorXd> sqp;

  support::Table table("Predictive control",
                       {"time (s)", "angle", "speed", "torque", "evaluations", "stop"});
  support::Points angles;
  support::Points torques;
  support::Points evaluations;
  for (int k = 0; k <= 120; ++k) {
    const double time = k * period;
    if (k == 70) now.speed += 1;  // the push
    const auto result = descent::minimize(sqp, problem, plan, {.bounds = {-most, most}});
    const double torque = result.x[0];
    plan.head(3 * (steps - 1)) = result.x.tail(3 * (steps - 1));

    if (k % 10 == 0 || !result.converged()) {
      table.add_row(time, now.angle, now.speed, torque, result.evaluations, to_string(result.stop));
    }
    angles.push_back({time, now.angle});
    torques.insert(torques.end(), {{time, torque}, {time + period, torque}});
    evaluations.push_back({time, static_cast<double>(result.evaluations)});
    now = simulate(now, torque);
  }
  table.print();

  const support::Axis time{.label = "time (s)", .range = support::Range{-0.3, 12}};
  support::Panel angle{.title = "Angle from upright",
                       .x = time,
                       .y = {.label = "radians"},
                       .legend = support::Legend::none};
  angle.add("pendulum", angles);
  support::Panel torque{.title = "Torque",
                        .x = time,
                        .y = {.label = "rad/s²", .range = support::Range{-3, 3}},
                        .legend = support::Legend::none};
  for (const double limit : {-most_torque, most_torque}) {
    torque.add("limit", {{0, limit}, {12, limit}}, support::Style::guide);
  }
  torque.add("torque", torques);
  support::Panel work{.title = "One cold solve, then warm ones",
                      .x = time,
                      .y = {.label = "evaluations", .range = support::Range{0, 80}},
                      .legend = support::Legend::none};
  work.add("SQP", evaluations, support::Style::dots);
  support::draw("pendulum", {.title = "A pendulum swung up and held, with a push at 7 s",
                             .columns = 3,
                             .panels = {angle, torque, work}});
}
