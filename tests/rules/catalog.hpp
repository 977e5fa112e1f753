// Every rule behind one type, so that each test is compiled once and runs over all of them.
#pragma once

#include <descent/optimizers.hpp>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/numbers.hpp"

namespace catalog {

using support::Vector;

template <class T>
using Any = descent::AnyOptimizer<Vector<T>>;

/// What a test changes from a rule's defaults.
struct Changes {
  std::optional<descent::LearningRate> rate{};
  std::optional<double> epsilon{};  ///< ignored by the rules that have none
  bool tuned = false;               ///< the options of that name in reference/make_values.py
};

template <class T>
struct Rule {
  std::string name;
  bool built_in;
  std::function<Any<T>(const Changes&, const descent::StepOptions&)> maker;
  /// Steps x by each gradient with the rule's own class, which has a short cut for tiny sizes.
  void (*step_directly)(Vector<T>& x, const std::vector<Vector<T>>& gradients);

  [[nodiscard]] Any<T> make(const Changes& changes = {},
                            const descent::StepOptions& options = {}) const {
    return maker(changes, options);
  }
  [[nodiscard]] bool takes_lazy_steps() const {
    return name != "Prodigy" && name != "ScheduleFreeAdamW" && name != "Muon";
  }
};

/// The built-in rules and the one from the examples, for float or double.
template <class T>
const std::vector<Rule<T>>& rules();

/// Runs `check` on each instruction set that this CPU has, ending on the default one.
inline void for_each_instruction_set(const std::function<void()>& check) {
  for (const descent::InstructionSet set : descent::instruction_sets) {
    if (!descent::is_supported(set)) continue;
    INFO("instruction set " << descent::to_string(set));
    descent::set_instruction_set(set);
    check();
  }
}

template <class T>
void for_each_rule(const std::function<void(const Rule<T>&)>& check) {
  for (const Rule<T>& rule : rules<T>()) {
    INFO("rule " << rule.name);
    for_each_instruction_set([&] { check(rule); });
  }
}

/// Every slot of an optimizer that has stepped a vector of this size, end to end.
template <class T>
Vector<T> state_of(const Any<T>& optimizer, Eigen::Index size) {
  const auto& engine = descent::detail::Access::engine(optimizer);
  engine.require_fit({size, 1});
  const auto slots = engine.state.arrays();
  const Eigen::Index count = engine.rule.traits().saved_count;
  Vector<T> state(count * size);
  for (Eigen::Index k = 0; k < count; ++k) std::copy_n(slots[k], size, &state[k * size]);
  return state;
}

/// An optimizer with its x. A copy is a twin, which the same gradients must keep identical.
template <class T>
struct Run {
  Any<T> optimizer;
  Vector<T> x;

  Run(Any<T> with, Eigen::Index size)
      : optimizer(std::move(with)), x(support::Random(7).filled<Vector<T>>(size)) {}

  /// Takes steps whose gradients depend only on the step count.
  Run& advance(int steps) {
    for (; steps > 0; --steps) optimizer.step(x, next_gradient());
    return *this;
  }

  [[nodiscard]] Vector<T> next_gradient() const {
    return support::Random(static_cast<std::uint64_t>(optimizer.steps()))
        .filled<Vector<T>>(x.size());
  }

  /// The same now, and after two more steps.
  [[nodiscard]] bool matches(Run twin) const {
    return optimizer.steps() == twin.optimizer.steps() && support::same(x, twin.x) &&
           support::same(Run(*this).advance(2).x, twin.advance(2).x);
  }
};

}  // namespace catalog
