// The time of SQP on a predictive controller and on a large portfolio.

#include <fmt/format.h>

#include <ctime>
#include <descent/derivatives.hpp>
#include <descent/sparse.hpp>
#include <descent/sqp.hpp>
#include <memory>

#include "constrained/statement.hpp"
#include "pendulum.hpp"
#include "support/allocations.hpp"
#include "support/race.hpp"

namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using pendulum::Controller;
using pendulum::Horizon;
using pendulum::Plan;
using pendulum::State;
using namespace descent::constraint;

/// `problem` makes the objective with its constraints from the horizon.
template <class V>
Controller sqp_controller(int steps, auto problem) {
  struct Kept {
    Horizon horizon;
    decltype(problem(horizon)) functions;
    descent::SQP<V> sqp{};
    V x = V::Zero(3 * horizon.steps);
    descent::MinimizeOptions<V> options{};

    Kept(int count, decltype(problem) make) : horizon{count}, functions(make(horizon)) {}
  };
  const auto kept = std::make_shared<Kept>(steps, problem);
  V most = kept->x;
  for (int j = 0; j < 3 * steps; ++j) most[j] = Horizon::bound(j);
  kept->options.bounds = {V(-most), most};
  return [kept](State now) {
    kept->horizon.now = now;
    const auto result = descent::minimize(kept->sqp, kept->functions, kept->x, kept->options);
    if (!result.converged()) throw std::runtime_error("SQP failed on the pendulum");
    kept->x = result.x;
    pendulum::shift(kept->x.data(), kept->x.data() + kept->x.size());
    return pendulum::plan_of(kept->horizon, result.x.data(), result.evaluations);
  };
}

template <class V>
auto cost_by_hand(const Horizon& horizon) {
  return [&horizon](const V& x, V& g) {
    horizon.gradient(x.data(), g.data());
    return horizon.cost(x.data());
  };
}

Controller sparse_by_hand(int steps) {
  return sqp_controller<VectorXd>(steps, [](const Horizon& horizon) {
    using Sparse = Eigen::SparseMatrix<double, Eigen::RowMajor>;
    const auto dynamics = [&horizon](const VectorXd& x, VectorXd& c, Sparse& jacobian) {
      c.resize(2L * horizon.steps);
      horizon.defects(x.data(), c.data());
      if (jacobian.nonZeros() == 0) {
        jacobian.resize(c.size(), x.size());
        horizon.jacobian(x.data(), [&](int i, int j, double) { jacobian.insert(i, j) = 0; });
        jacobian.makeCompressed();
      }
      double* slopes = jacobian.valuePtr();
      horizon.jacobian(x.data(), [&](int, int, double slope) { *slopes++ = slope; });
    };
    return descent::subject_to(cost_by_hand<VectorXd>(horizon), equal_to(dynamics, 0));
  });
}

Controller by_autodiff(int steps) {
  return sqp_controller<VectorXd>(steps, [](const Horizon& horizon) {
    const auto cost = [&horizon](const auto& x) { return horizon.cost(x.data()); };
    const auto dynamics = [&horizon]<class X>(const X& x) {
      Eigen::VectorX<typename X::Scalar> c(2 * horizon.steps);
      horizon.defects(x.data(), c.data());
      return c;
    };
    return descent::subject_to(descent::autodiff(cost),
                               equal_to(descent::sparse_autodiff(dynamics), 0));
  });
}

template <int Steps>
Controller of_fixed_size() {
  using V = Eigen::Vector<double, 3 * Steps>;
  return sqp_controller<V>(Steps, [](const Horizon& horizon) {
    const auto dynamics = [&horizon](const V& x, Eigen::Vector<double, 2 * Steps>& c,
                                     Eigen::Matrix<double, 2 * Steps, 3 * Steps>& jacobian) {
      horizon.defects(x.data(), c.data());
      jacobian.setZero();
      horizon.jacobian(x.data(), [&](int i, int j, double slope) { jacobian(i, j) = slope; });
    };
    return descent::subject_to(cost_by_hand<V>(horizon), equal_to(dynamics, 0));
  });
}

constexpr int periods = 15;

struct Period {
  State state;
  double cost;
};

/// The closed loop under Ipopt, with a push in each period. Every controller is given its states.
std::vector<Period> closed_loop(int steps) {
  const Controller controller = pendulum::ipopt_controller(steps, 1e-3);
  constrained::Random random(1);
  std::vector<Period> loop;
  for (State state; std::ssize(loop) <= periods;) {
    const Plan plan = controller(state);
    loop.push_back({state, plan.cost});
    state = {plan.next.angle + random.between(-0.01, 0.01),
             plan.next.speed + random.between(0, 0.1)};
  }
  return loop;
}

/// The means over the warm solves.
struct Warm {
  double seconds = HUGE_VAL;
  double evaluations = 0;
  double allocations = 0;

  void keep_if_faster(const Controller& controller, const std::vector<Period>& loop) {
    controller(loop[0].state);
    long count = 0;
    double most_miss = 0;
    const std::clock_t start = std::clock();
    const std::size_t blocks = support::count_allocations([&] {
      for (const Period& period : std::span(loop).subspan(1)) {
        const Plan plan = controller(period.state);
        count += plan.evaluations;
        most_miss = std::max(most_miss, std::abs(plan.cost - period.cost));
      }
    });
    const double each = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / periods;
    bench::require(most_miss <= 1e-5, "the cost of a plan");
    if (each >= seconds) return;
    *this = {each, static_cast<double>(count) / periods, static_cast<double>(blocks) / periods};
  }

  [[nodiscard]] std::string text() const {
    return fmt::format("{} ({:.1f})", bench::duration(seconds), evaluations);
  }
};

void time_pendulum() {
  bench::table("A warm solve of the pendulum, with its evaluations",
               {"Steps", "Ipopt", "SQP", "Over Ipopt", "For each step", "With sparse_autodiff",
                "Over Ipopt"});
  double most_ratio = 0;
  std::vector<double> for_each_step;
  for (const int steps : {20, 60, 160, 400, 1000}) {
    const std::vector<Period> loop = closed_loop(steps);
    Warm ipopt;
    Warm by_hand;
    Warm automatic;
    // Ipopt counts with the first barrier parameter that suits it best.
    for (const double barrier : {1e-3, 1e-5, 1e-7, 1e-9, 1e-5, 1e-7, 1e-9}) {
      ipopt.keep_if_faster(pendulum::ipopt_controller(steps, barrier), loop);
      by_hand.keep_if_faster(sparse_by_hand(steps), loop);
      automatic.keep_if_faster(by_autodiff(steps), loop);
    }
    most_ratio = std::max(most_ratio, by_hand.seconds / ipopt.seconds);
    for_each_step.push_back(by_hand.seconds / steps);
    bench::row({std::to_string(steps), ipopt.text(), by_hand.text(),
                bench::times(by_hand.seconds / ipopt.seconds),
                bench::duration(for_each_step.back()), automatic.text(),
                bench::times(automatic.seconds / ipopt.seconds)});
  }
  bench::at_most("SQP's time over Ipopt's, at its worst", most_ratio, 0.5);
  fmt::print("\nThe time for each step, at 1,000 steps over that at 20: {}\n",
             bench::times(for_each_step.back() / for_each_step.front()));
  Warm fixed;
  fixed.keep_if_faster(of_fixed_size<20>(), closed_loop(20));
  fmt::print("\nWith 20 steps in a dense fixed size: {}, and {} heap allocations (target: 0, {})\n",
             fixed.text(), fixed.allocations, fixed.allocations == 0 ? "met" : "MISSED");
}

/// Long positions under a dense covariance, of a market, 9 other factors and each asset's own risk.
void time_portfolio() {
  constexpr Eigen::Index assets = 500;
  constrained::Random random(1);
  const auto draw = [&](Eigen::Index columns, double low, double high) {
    MatrixXd all(assets, columns);
    for (double& entry : all.reshaped()) entry = random.between(low, high);
    return all;
  };
  MatrixXd loadings = draw(10, -0.1, 0.1);
  loadings.col(0) = draw(1, 0.08, 0.24);
  MatrixXd covariance = loadings * loadings.transpose();
  covariance.diagonal() += draw(1, 0.02, 0.15);
  const VectorXd returns = draw(1, 0.02, 0.12);

  bench::table("A portfolio of 500 assets, with the evaluations",
               {"Weight of the return", "Assets held", "LBFGS", "SQP", "Over LBFGS"});
  double most_ratio = 0;
  for (const double appetite : {0.0, 0.1, 1.0}) {
    const auto f = [&](const VectorXd& x, VectorXd& g) {
      g.noalias() = covariance * x;
      const double value = (x.dot(g) / 2) - (appetite * returns.dot(x));
      g -= appetite * returns;
      return value;
    };
    const auto budget = [](const VectorXd& x, VectorXd& g) { return g.setOnes(), x.sum(); };
    const auto solve = [&](auto minimizer) {
      return descent::minimize(minimizer, descent::subject_to(f, equal_to(budget, 1)),
                               VectorXd::Constant(assets, 1.0 / assets), {.bounds = {0, 1}});
    };
    const auto lbfgs = solve(descent::LBFGS<VectorXd>());
    const auto sqp = solve(descent::SQP<VectorXd>());
    bench::require(sqp.converged() && std::abs((sqp.value / lbfgs.value) - 1) < 1e-6, "f");
    const auto seconds = bench::race(
        {[&] { solve(descent::LBFGS<VectorXd>()); }, [&] { solve(descent::SQP<VectorXd>()); }});
    most_ratio = std::max(most_ratio, seconds[1] / seconds[0]);
    bench::row({fmt::format("{}", appetite), std::to_string((sqp.x.array() > 1e-7).count()),
                fmt::format("{} ({})", bench::duration(seconds[0]), lbfgs.evaluations),
                fmt::format("{} ({})", bench::duration(seconds[1]), sqp.evaluations),
                bench::times(seconds[1] / seconds[0])});
  }
  bench::at_most("SQP's time over that of LBFGS, at its worst", most_ratio, 1);
}

}  // namespace

int main(int argc, char** argv) {
  return bench::run_sections(argc, argv,
                             {{"pendulum", time_pendulum}, {"portfolio", time_portfolio}});
}
