#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "descent/step/rule_kernel.hpp"

namespace descent::detail {

/// Any RuleKernel, as a value. Its members mean what they mean there.
template <Real T>
class AnyRule {
 public:
  static constexpr int fixed_slot_count = Eigen::Dynamic;
  static constexpr bool may_be_classic = true;
  static constexpr bool may_take_sums = true;

  template <Rule R>
  explicit AnyRule(const RuleKernel<R, T>& rule) : held_(std::make_unique<Held<R>>(rule)) {}
  // Moving copies too: a rule is a few numbers, and so an AnyRule is never empty.
  AnyRule(const AnyRule& other) : held_(other.held_->clone()) {}
  AnyRule& operator=(const AnyRule& other) {
    if (this != &other) held_ = other.held_->clone();
    return *this;
  }
  ~AnyRule() = default;

  [[nodiscard]] const RuleTraits& traits() const { return held_->traits; }
  [[nodiscard]] std::string_view name() const { return held_->traits.name; }
  [[nodiscard]] ClassicForm classic_form() const { return held_->classic_form; }
  [[nodiscard]] double lead() const { return held_->lead(); }
  void set_next_rate(double rate) { held_->set_next_rate(rate); }
  void use_blocks(const std::vector<Block>& blocks) { held_->use_blocks(blocks); }
  Reduction reduce(const StepInputs<T>& step) { return held_->reduce(step); }
  [[nodiscard]] double adjust_rate(double rate, std::int64_t steps) const {
    return held_->adjust_rate(rate, steps);
  }
  /// It always has two loops. A driver uses that for all Operations, which spares a third for each
  /// of the rules.
  template <Extent, unsigned>
  void provide() {}
  void with_kernel(Tick tick, unsigned operations, bool commits, FunctionRef<void(Kernel<T>)> use) {
    held_->with_kernel(tick, operations, commits, use);
  }
  template <int, unsigned Possible>
  void step_directly(Tick tick, const Run<T>& run, const KernelArguments<T>& with) {
    if constexpr (Possible == Operation::none) {
      held_->step_directly(tick, run, with);
    } else {
      with_kernel(tick, Possible, true, [&](Kernel<T> kernel) { kernel({&run, 1}, with); });
    }
  }
  void reset() { held_->reset(); }
  void remember(const StateVisitor& keep) { held_->remember(keep); }

 private:
  struct Interface {
    RuleTraits traits{};
    ClassicForm classic_form{};

    virtual ~Interface() = default;
    [[nodiscard]] virtual std::unique_ptr<Interface> clone() const = 0;
    [[nodiscard]] virtual double adjust_rate(double rate, std::int64_t steps) const = 0;
    [[nodiscard]] virtual double lead() const = 0;
    virtual void set_next_rate(double rate) = 0;
    virtual void use_blocks(const std::vector<Block>& blocks) = 0;
    virtual Reduction reduce(const StepInputs<T>& step) = 0;
    virtual void with_kernel(Tick tick, unsigned operations, bool commits,
                             FunctionRef<void(Kernel<T>)> use) = 0;
    virtual void step_directly(Tick tick, const Run<T>& run, const KernelArguments<T>& with) = 0;
    virtual void reset() = 0;
    virtual void remember(const StateVisitor& keep) = 0;
  };

  template <Rule R>
  struct Held final : Interface {
    RuleKernel<R, T> rule;

    explicit Held(const RuleKernel<R, T>& kernel) : rule(kernel) {
      this->traits = rule.traits();
      this->classic_form = rule.classic_form();
      rule.template provide<Extent::any, Operation::all>();
      if constexpr (!RuleKernel<R, T>::traits().reduces) {
        rule.template provide<Extent::any, Operation::none>();
      }
    }
    [[nodiscard]] std::unique_ptr<Interface> clone() const override {
      return std::make_unique<Held>(rule);
    }
    [[nodiscard]] double adjust_rate(double rate, std::int64_t steps) const override {
      return rule.adjust_rate(rate, steps);
    }
    [[nodiscard]] double lead() const override { return rule.lead(); }
    void set_next_rate(double rate) override { rule.set_next_rate(rate); }
    void use_blocks(const std::vector<Block>& blocks) override { rule.use_blocks(blocks); }
    Reduction reduce(const StepInputs<T>& step) override { return rule.reduce(step); }
    void with_kernel(Tick tick, unsigned operations, bool commits,
                     FunctionRef<void(Kernel<T>)> use) override {
      rule.with_kernel(tick, operations, commits, use);
    }
    void step_directly(Tick tick, const Run<T>& run, const KernelArguments<T>& with) override {
      if constexpr (!RuleKernel<R, T>::traits().reduces) {
        rule.template step_directly<Eigen::Dynamic, Operation::none>(tick, run, with);
      }
    }
    void reset() override { rule.reset(); }
    void remember(const StateVisitor& keep) override { rule.remember(keep); }
  };

  std::unique_ptr<Interface> held_;
};

}  // namespace descent::detail
