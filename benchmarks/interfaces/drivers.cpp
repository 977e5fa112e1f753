#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <descent/callbacks/progress.hpp>
#include <descent/callbacks/trace.hpp>
#include <descent/minimize.hpp>
#include <descent/optimizers.hpp>
#include <descent/train.hpp>
#include <sstream>
#include <vector>

#include "interfaces/bare_loops.hpp"
#include "interfaces/sections.hpp"
#include "support/rosenbrock.hpp"
#include "support/subjects.hpp"

namespace bench {
namespace {

/// Next to nothing, so that the driver's own work shows. The minimum is never reached. The value
/// falls, or else the run would end with a diagnosis, which probes the objective.
template <descent::Real T>
struct Slope {
  Vector<T> slope;

  T operator()(const Vector<T>& x, Vector<T>& g) const {
    g += slope;
    return slope[0] * x[0];
  }
  T operator()(const Vector<T>& x, const descent::Batch& /*batch*/, Vector<T>& g) const {
    return (*this)(x, g);
  }
};

/// Enough that setting up a run, which touches new memory, is a small part of it.
int updates_at(Index size) { return size > 10'000'000 ? 12 : size > 100'000 ? 100 : 1000; }

constexpr std::array driver_rows{"minimize, against the loop", "train, against the loop",
                                 "minimize with bounds of -100 and 100, against none",
                                 "With bounds for each entry, which block the steepest"};
using Ratios = std::array<double, driver_rows.size()>;

template <descent::Optimizer O, descent::Real T = typename O::Scalar>
Ratios driver_ratios(Index size) {
  using V = Vector<T>;
  const Slope<T> f{some_gradient<T>(size)};
  const V start = V::Zero(size);
  const int updates = updates_at(size);
  const Work by_hand = [&] {
    O optimizer;
    V x = start;
    V g(size);
    for (int i = 0; i < updates; ++i) {
      f(x, g.setZero());
      optimizer.step(x, g);
    }
  };
  const auto minimize = [&](const descent::Bounds<V>& bounds) -> Work {
    return [&, bounds] {
      const auto result =
          descent::minimize(O(), f, start, {.max_iterations = updates, .bounds = bounds});
      require(result.iterations == updates, "the iterations of minimize");
    };
  };
  const Work train = [&] { descent::train(O(), f, start, updates, {.batch_size = 1}); };
  Index steepest = 0;
  f.slope.tail(size - 1).cwiseAbs().maxCoeff(&steepest);  // the value needs entry 0 to move
  V upper = V::Constant(size, 100);
  upper[steepest + 1] = 0;
  const auto seconds =
      race({by_hand, minimize({}), train, minimize({-100, 100}), minimize({V(-upper), upper})});
  return {seconds[1] / seconds[0], seconds[2] / seconds[0], seconds[3] / seconds[1],
          seconds[4] / seconds[1]};
}

/// The larger of those in float and in double.
template <descent::Rule R>
Ratios worst_ratios(Index size) {
  Ratios ratios = driver_ratios<descent::RuleOptimizer<R, Vector<float>>>(size);
  const Ratios in_double = driver_ratios<descent::RuleOptimizer<R, Vector<double>>>(size);
  for (std::size_t k = 0; k < ratios.size(); ++k)
    ratios.at(k) = std::max(ratios.at(k), in_double.at(k));
  return ratios;
}

}  // namespace

void drivers() {
  std::array<std::vector<std::string>, driver_rows.size()> rows;
  for (std::size_t k = 0; k < rows.size(); ++k) rows.at(k) = {driver_rows.at(k)};
  Ratios worst{};
  for (const Index size : sizes) {
    const Ratios adam = worst_ratios<descent::rules::Adam>(size);
    const Ratios plain = worst_ratios<descent::rules::GradientDescent>(size);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      rows.at(k).push_back(times(adam.at(k)) + ", " + times(plain.at(k)));
      if (size >= sizes[1]) worst.at(k) = std::max({worst.at(k), adam.at(k), plain.at(k)});
    }
  }
  table("Adam and GradientDescent, each in its worse type. The loop zeroes g, evaluates and steps",
        by_size({"Time"}));
  for (const auto& cells : rows) row(cells);
  for (std::size_t k = 0; k < rows.size(); ++k)
    at_most(std::string(driver_rows.at(k)) + ", from 1k on", worst.at(k), 1.2);
}

void two_variables() {
  std::array<Eigen::Vector2d, 3> ends;
  const auto seconds = race({
      [&] { ends[0] = adam_by_minimize<Eigen::Vector2d>(); },
      [&] { ends[1] = adam_by_minimize<Eigen::VectorXd>(); },
      [&] {
        const std::array start{rosenbrock_start[0], rosenbrock_start[1]};
        ends[2] = Eigen::Vector2d(bare::adam_on_rosenbrock(start, rosenbrock_iterations).data());
      },
  });
  for (const auto& end : ends) require(end.isApprox(ends[0], 1e-4), "Rosenbrock");
  table("Adam on 2-D Rosenbrock, an iteration",
        {"minimize, Vector2d", "minimize, VectorXd", "By hand"});
  const auto each = [&](std::size_t k) { return duration(seconds[k] / rosenbrock_iterations); };
  row({each(0), each(1), each(2)});
  at_most("Time against the loop by hand", seconds[0] / seconds[2], 1.2);
}

void callbacks() {
  using V = Vector<float>;
  const Slope<float> f{some_gradient<float>(sizes[0])};
  const auto with = [&](const auto&... callbacks) -> Work {
    return [&f, callbacks...] {
      descent::minimize(descent::Adam<V>(), f, V::Zero(sizes[0]), {.max_iterations = 1000},
                        std::remove_cvref_t<decltype(callbacks)>(callbacks)...);
    };
  };
  std::ostringstream log;
  const auto seconds = race({with(), with(descent::Progress(log)), with(descent::Trace<V>())});
  table("minimize with Adam at 103 floats, against no callback", {"Progress", "Trace"});
  row({times(seconds[1] / seconds[0]), times(seconds[2] / seconds[0])});
}

}  // namespace bench
