#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "descent/core/problem.hpp"
#include "descent/training/train_checkpoint.hpp"

// What all ranks must have in common before a run.

namespace descent::detail {

/// Collects settings as lines of "name = value", and no state.
class Description final : public Archive {
 public:
  void setting(std::string_view line) override { (text_ += line) += '\n'; }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// Says how the lines of `theirs` first differ from `ours`, if they do.
inline std::optional<std::string> first_difference(std::string_view theirs, std::string_view ours) {
  if (theirs == ours) return std::nullopt;
  const auto differ = std::mismatch(theirs.begin(), theirs.end(), ours.begin(), ours.end()).first;
  const std::string_view same = theirs.substr(0, static_cast<std::size_t>(differ - theirs.begin()));
  const auto line_of = [start = same.rfind('\n') + 1](std::string_view text) {
    return text.substr(start, text.find('\n', start) - start);
  };
  return difference(line_of(theirs), line_of(ours));
}

/// Whether this build rounds a product before it adds to it. -march=haswell and later do not.
inline bool fuses_multiply_add() {
  const volatile double hidden = 1 + 0x1p-30;
  const double a = hidden;
  return (a * a) - (1 + 0x1p-29) != 0;
}

template <class M>
void describe_method(const StateVisitor& keep, const M& method) {
  if constexpr (Optimizer<M>) {
    write_state(keep.archive(), method);
    if constexpr (BuiltInOptimizer<M>) keep.setting("steps taken", method.steps());
    // As a float, since a schedule may differ in its last bits from one CPU to another.
    keep.setting("learning_rate", static_cast<float>(learning_rate_of(method)));
  } else {
    keep.setting("rule", "LBFGS");
    keep.setting("memory", method.options().memory.value_or(0));
    keep.setting("l1", method.options().l1);
    keep.setting("unpenalized", method.options().unpenalized);
    // Its line search branches on sums, so ranks that round differently would part ways.
    keep.setting("fused multiply-add (build all ranks with one -march)",
                 fuses_multiply_add() ? "on" : "off");
  }
}

template <Parameter V>
void describe_options(const StateVisitor& keep, const V& x, const MinimizeOptions<V>& options) {
  keep.setting("max_iterations", options.max_iterations);
  keep.setting("max_evaluations", options.max_evaluations);
  keep.setting("gradient_tolerance", options.gradient_tolerance);
  keep.setting("x_tolerance", options.x_tolerance);
  remember_bounds(keep, options.bounds.box_for(x), size_of(x));
}

template <Parameter V>
void describe_options(const StateVisitor& keep, const V& x, const TrainOptions<V>& options,
                      const auto& batches, bool needs_loss_at_x) {
  remember_training_options(keep, options, batches, x);
  keep.setting("epochs", options.epochs);
  keep.setting("checkpoint", options.checkpoint.empty() ? "unset" : "set");
  keep.setting("checkpoint_every", options.checkpoint_every);
  keep.setting("resume_on_new_data", options.resume_on_new_data);
  keep.setting("check_all_samples", options.check_all_samples);
  keep.setting("KeepBest", needs_loss_at_x ? "given" : "not given");
}

template <Parameter V>
std::string describe_run(const V& x) {
  Description description;
  StateVisitor(description).setting("x", shape_as<V>(x).str());
  remember_type<V>(StateVisitor(description));
  return description.text();
}

template <Parameter V>
std::string describe_run(const V& x, const auto& method, const auto&... options) {
  Description description;
  describe_method(StateVisitor(description), method);
  describe_options(StateVisitor(description), x, options...);
  return describe_run(x) + description.text();
}

}  // namespace descent::detail
