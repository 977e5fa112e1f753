#include <algorithm>
#include <array>
#include <descent/optimizers.hpp>
#include <vector>

#include "interfaces/bare_loops.hpp"
#include "interfaces/sections.hpp"
#include "support/subjects.hpp"

namespace bench {
namespace {

/// The worst ratios at the sizes that have a target: with `check_finite`, and without.
using Worst = std::array<double, 2>;

template <descent::Optimizer O, descent::Real T = typename O::Scalar>
void add_rows(void (*loop)(std::span<T>, const T*, T*), Worst& worst) {
  std::vector<std::string> cells{std::string(O().name()), name_of<T>()};
  for (const Index size : sizes) {
    const Vector<T> g = some_gradient<T>(size);
    Vector<T> x = Vector<T>::Zero(size);
    Vector<T> velocity = x;
    const Work bare_step = [&] {
      loop({x.data(), static_cast<std::size_t>(size)}, g.data(), velocity.data());
    };
    const std::vector contenders{stepping(O(), x, g),
                                 stepping(O({}, {.check_finite = false}), x, g), bare_step};
    contenders[0]();
    const Vector<T> ours = x;
    x.setZero();
    bare_step();
    require(x.isApprox(ours), cells[0]);
    const auto seconds = race(contenders);
    const Worst ratios{seconds[0] / seconds[2], seconds[1] / seconds[2]};
    cells.push_back(times(ratios[0]) + " (" + times(ratios[1]) + ")");
    if (has_target(size)) worst = {std::max(worst[0], ratios[0]), std::max(worst[1], ratios[1])};
  }
  row(cells);
}

template <descent::Real T>
void add_rules(Worst& worst) {
  add_rows<descent::GradientDescent<Vector<T>>>(bare::Loops<T>::gradient_descent, worst);
  add_rows<descent::Momentum<Vector<T>>>(bare::Loops<T>::momentum, worst);
  add_rows<descent::Nesterov<Vector<T>>>(bare::Loops<T>::nesterov, worst);
}

}  // namespace

void simple_rules() {
  table("Time against a bare vector loop, and in brackets with check_finite off",
        by_size({"Rule", "Type"}));
  Worst worst{};
  add_rules<float>(worst);
  add_rules<double>(worst);
  at_most("Worst at 1k and 20k", worst[0], 1.7);
  at_most("The same with check_finite off", worst[1], 1.15);
}

}  // namespace bench
