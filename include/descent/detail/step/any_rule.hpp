#pragma once

#include <Eigen/Core>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "descent/detail/step/bound_rule.hpp"

namespace descent::detail {

/// Any BoundRule, as a value. Its members mean what they mean there.
template <Real T>
class AnyRule {
 public:
  static constexpr int fixed_slot_count = Eigen::Dynamic;

  template <Rule R>
  explicit AnyRule(const BoundRule<R, T>& rule) : held_(std::make_unique<Held<R>>(rule)) {}
  // Moving copies too: a rule is a few numbers, and so an AnyRule is never empty.
  AnyRule(const AnyRule& other) : held_(other.held_->clone()) {}
  AnyRule& operator=(const AnyRule& other) {
    if (this != &other) held_ = other.held_->clone();
    return *this;
  }
  ~AnyRule() = default;

  [[nodiscard]] std::string_view name() const { return held_->name; }
  [[nodiscard]] std::span<const std::string_view> slot_names() const { return held_->slot_names; }
  [[nodiscard]] bool follows_rate() const { return held_->follows_rate; }
  [[nodiscard]] Index slot_count() const { return std::ssize(slot_names()); }
  [[nodiscard]] std::vector<Setting> settings() const { return held_->settings(); }
  [[nodiscard]] double adjust_rate(double rate, std::int64_t steps) const {
    return held_->adjust_rate(rate, steps);
  }
  template <Extent>
  void step(Tick tick, FunctionRef<bool(Kernel<T>)> take) {
    held_->step(tick, take);
  }
  void reset() { held_->reset(); }
  [[nodiscard]] std::vector<double> remembered() const { return held_->remembered(); }
  void remember(std::span<const double> numbers) { held_->remember(numbers); }

 private:
  struct Interface {
    std::string_view name;
    std::span<const std::string_view> slot_names;
    bool follows_rate = true;

    virtual ~Interface() = default;
    [[nodiscard]] virtual std::unique_ptr<Interface> clone() const = 0;
    [[nodiscard]] virtual std::vector<Setting> settings() const = 0;
    [[nodiscard]] virtual double adjust_rate(double rate, std::int64_t steps) const = 0;
    virtual void step(Tick tick, FunctionRef<bool(Kernel<T>)> take) = 0;
    virtual void reset() = 0;
    [[nodiscard]] virtual std::vector<double> remembered() const = 0;
    virtual void remember(std::span<const double> numbers) = 0;
  };

  template <Rule R>
  struct Held final : Interface {
    BoundRule<R, T> rule;

    explicit Held(const BoundRule<R, T>& bound) : rule(bound) {
      this->name = rule.name();
      this->slot_names = rule.slot_names();
      this->follows_rate = rule.follows_rate();
    }
    [[nodiscard]] std::unique_ptr<Interface> clone() const override {
      return std::make_unique<Held>(rule);
    }
    [[nodiscard]] std::vector<Setting> settings() const override { return rule.settings(); }
    [[nodiscard]] double adjust_rate(double rate, std::int64_t steps) const override {
      return rule.adjust_rate(rate, steps);
    }
    void step(Tick tick, FunctionRef<bool(Kernel<T>)> take) override {
      rule.template step<Extent::any>(tick, take);
    }
    void reset() override { rule.reset(); }
    [[nodiscard]] std::vector<double> remembered() const override { return rule.remembered(); }
    void remember(std::span<const double> numbers) override { rule.remember(numbers); }
  };

  std::unique_ptr<Interface> held_;
};

}  // namespace descent::detail
