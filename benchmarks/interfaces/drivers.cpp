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

#include "interfaces/sections.hpp"
#include "support/subjects.hpp"

namespace bench {
namespace {

struct Worst {
  double driver = 0;
  double bounds = 0;
};

/// Next to nothing, so that the driver's own work shows. The minimum is never reached.
template <descent::Real T>
struct Slope {
  Vector<T> slope;

  T operator()(const Vector<T>& x, Vector<T>& g) const {
    g += slope;
    return x[0];
  }
  T operator()(const Vector<T>& x, const descent::Batch& /*batch*/, Vector<T>& g) const {
    return (*this)(x, g);
  }
};

/// Enough that setting up a run, which touches new memory, is a small part of it.
int updates_at(Index size) { return size > 10'000'000 ? 12 : size > 100'000 ? 100 : 1000; }

template <descent::Optimizer O, descent::Real T = typename O::Scalar>
void add_rows(Worst& worst) {
  using V = Vector<T>;
  std::array<std::vector<std::string>, 2> rows{{{"minimize", std::string(O().name()), name_of<T>()},
                                                {"train", std::string(O().name()), name_of<T>()}}};
  for (const Index size : sizes) {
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
    const auto train = [&](const descent::Bounds<V>& bounds) -> Work {
      return [&, bounds] {
        descent::train(O(), f, start, updates, {.batch_size = 1, .bounds = bounds});
      };
    };
    const descent::Bounds<V> box(-100, 100);
    const auto seconds = race({minimize({}), minimize(box), train({}), train(box), by_hand});
    for (std::size_t k = 0; k < rows.size(); ++k) {
      const double driver = seconds[2 * k] / seconds[4];
      const double bounds = seconds[(2 * k) + 1] / seconds[2 * k];
      rows.at(k).push_back(times(driver) + " (" + times(bounds) + ")");
      if (has_target(size))
        worst = {std::max(worst.driver, driver), std::max(worst.bounds, bounds)};
    }
  }
  for (const auto& cells : rows) row(cells);
}

}  // namespace

void drivers() {
  table("Time against a loop that zeroes g, evaluates and steps; in brackets, bounds against none",
        by_size({"Driver", "Rule", "Type"}));
  Worst worst;
  add_rows<descent::Adam<Vector<float>>>(worst);
  add_rows<descent::Adam<Vector<double>>>(worst);
  add_rows<descent::GradientDescent<Vector<float>>>(worst);
  add_rows<descent::GradientDescent<Vector<double>>>(worst);
  at_most("Worst at 1k and 20k", worst.driver, 1.2);
  at_most("Worst cost of bounds there", worst.bounds, 1.2);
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
