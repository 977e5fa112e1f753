#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/core/state.hpp"
#include "descent/step/automatic_rate.hpp"
#include "descent/step/kernel_loops.hpp"
#include "descent/step/reduce.hpp"
#include "descent/step/rule.hpp"

namespace descent::detail {

/// What a rule's class says about it.
struct RuleTraits {
  std::string_view name;
  Index slot_count;   ///< all its arrays like x
  Index saved_count;  ///< those that are state
  bool follows_rate;
  bool averages;
  bool estimates_rate;
  bool takes_sums;
  bool reduces;  ///< it has a phase before the commit
};

/// What a rule keeps from its reduce phase for the commit.
template <Rule R, Real T>
struct Reduced {
  explicit Reduced(const typename R::Options& /*options*/) {}
};
template <Rule R, Real T>
  requires HasSums<R>
struct Reduced<R, T> {
  explicit Reduced(const typename R::Options& /*options*/) {}
  std::array<double, R::sum_count> sums{};
};
template <Rule R, Real T>
  requires HasDirection<R>
struct Reduced<R, T> : R::template Direction<T> {
  explicit Reduced(const typename R::Options& options) : R::template Direction<T>(options) {}
};

/// A rule with its options and its memory, compiled for the scalar type T.
template <Rule R, Real T>
class RuleKernel {
 public:
  static constexpr int fixed_slot_count = static_cast<int>(array_count<R>);
  static constexpr bool may_be_classic = ClassicRule<R>;
  static constexpr bool may_take_sums = HasSums<R>;
  static_assert(fixed_slot_count <= most_slots, "descent: a rule may have at most 6 slots");

  explicit RuleKernel(typename R::Options options)
      : options_(std::move(options)), reduced_(options_) {
    for (const Setting& setting : R::settings(options_)) checked(R::name, setting);
  }

  [[nodiscard]] const typename R::Options& options() const { return options_; }

  static constexpr RuleTraits traits() {
    return {R::name,
            fixed_slot_count,
            fixed_slot_count - (HasDirection<R> ? 1 : 0),
            !IgnoresRate<R>,
            Averages<R>,
            EstimatesRate<R>,
            HasSums<R>,
            HasSums<R> || HasDirection<R> || KeepsStart<R>};
  }
  static constexpr std::string_view name() { return R::name; }

  [[nodiscard]] ClassicForm classic_form() const {
    if constexpr (ClassicRule<R> && requires { options_.momentum; }) {
      return {true, std::same_as<R, rules::Nesterov>, options_.momentum};
    } else {
      return {ClassicRule<R>};
    }
  }

  static constexpr double default_decay() {
    if constexpr (requires { R::default_decoupled_decay; }) return R::default_decoupled_decay;
    return 0;
  }

  [[nodiscard]] double adjust_rate(double rate, [[maybe_unused]] std::int64_t steps) const {
    if constexpr (requires { R::adjust_rate(options_, rate, steps); }) {
      rate = R::adjust_rate(options_, rate, steps);
    }
    return rate;
  }

  /// The rule's estimate of the solution is x plus this times its first slot.
  [[nodiscard]] double lead() const {
    if constexpr (requires { R::lead(options_, memory_); }) return R::lead(options_, memory_);
    return 0;
  }

  /// Comes before each step of a rule that averages.
  void set_next_rate(double rate) { next_rate_ = rate; }

  /// Tells a rule that works on matrices which they are, unless its options do.
  void use_blocks([[maybe_unused]] const std::vector<Block>& blocks) {
    if constexpr (HasDirection<R>) {
      if (options_.blocks.empty()) options_.blocks = blocks;
      reduced_ = Reduced<R, T>(options_);
    }
  }

  /// The phase before the commit.
  DESCENT_INLINE Reduction reduce(const StepInputs<T>& step) {
    if constexpr (traits().reduces || Averages<R>) {
      if (step.operands.lazy) step.require_all_entries(R::name);
    }
    if constexpr (KeepsStart<R>) {
      if (step.tick.step == 1) step.copy_x_to(R::slot_names.size());
    }
    Reduction result{step.tick.rate};
    if constexpr (EstimatesRate<R>) {
      result.rate = R::step_rate(options_, step.tick, memory_);
    }
    if constexpr (HasDirection<R>) reduced_.write(options_, step);
    if constexpr (HasSums<R>) {
      const auto totals = sum_over_entries<R::sum_count>(
          R::template summands<T>(options_, step.tick, std::as_const(memory_)), step,
          std::make_index_sequence<array_count<R>>());
      std::copy_n(totals.begin(), R::sum_count, reduced_.sums.begin());
      result.gradient_sum = totals.back();
      typename R::Memory next = memory_;
      prepare(step.tick, next);
      for (const double sum : reduced_.sums) result.overflows |= !is_finite(sum);
      for (const double number : numbers_in(next)) result.overflows |= !is_finite(number);
    }
    return result;
  }

  /// Makes `with_kernel` ready for steps with these Operations: none, a driver's work, or all. A
  /// program compiles only the loops that it provides.
  template <Extent E, unsigned Possible>
  DESCENT_INLINE void provide() {
    functions_[generality(compiled<Possible>)] = function<E, Possible>();
  }

  /// Calls `use` with the least general kernel that does these Operations. The memory of the rule
  /// is updated only if `commits`.
  DESCENT_INLINE void with_kernel(Tick tick, unsigned operations, bool commits,
                                  const std::invocable<Kernel<T>> auto& use) {
    const auto* function = &functions_[generality(operations)];
    while (*function == nullptr) ++function;
    typename R::Memory memory = memory_;
    const auto update = prepare(tick, memory);
    use(Kernel<T>(&update, *function));
    if (commits) memory_ = memory;
  }

  /// The same step on one run, with direct calls. A few entries need no call at all.
  template <int Size, unsigned Possible>
  DESCENT_INLINE void step_directly(Tick tick, const Run<T>& run, const KernelArguments<T>& with) {
    const auto update = prepare(tick, memory_);
    if constexpr (Size <= few_entries) {
      if (run.count <= few_entries) return update_few<R, Possible, Size>(update, run, with);
    }
    if constexpr (extent_for(Size) == Extent::any) {
      function<Extent::any, Possible>()(&update, {&run, 1}, with);
    }
  }

  void reset() { memory_ = {}; }

  void remember(const StateVisitor& keep) {
    keep.setting("rule", R::name);
    for (const std::string_view slot : R::slot_names) keep.setting("slot", slot);
    keep.setting("memory", memory_size);
    for (const Setting& setting : R::settings(options_)) keep.setting(setting.name, setting.value);
    if constexpr (HasDirection<R>) reduced_.remember(keep);
    std::array<double, memory_size> numbers = numbers_in(memory_);
    keep(numbers);
    if constexpr (memory_size > 0) {
      void* const memory = &memory_;
      if (keep.is_loading()) std::memcpy(memory, numbers.data(), sizeof memory_);
    }
  }

 private:
  static constexpr std::size_t memory_size = sizeof(typename R::Memory) / 8;
  static_assert(std::is_empty_v<typename R::Memory> || sizeof(typename R::Memory) % 8 == 0,
                "descent: a rule's Memory must be a struct of doubles");

  /// A rule that decays by default needs the loop for all Operations anyway.
  template <unsigned Possible>
  static constexpr unsigned compiled = default_decay() != 0 ? Operation::all : Possible;

  template <Extent E, unsigned Possible>
  DESCENT_INLINE typename Kernel<T>::Call function() {
    return kernel_function<R, decltype(prepare(Tick{}, memory_)), T, E, compiled<Possible>>;
  }

  static constexpr std::size_t generality(unsigned operations) {
    return operations == Operation::none ? 0 : operations == Operation::driver_work ? 1 : 2;
  }

  static std::array<double, memory_size> numbers_in(
      [[maybe_unused]] const typename R::Memory& memory) {
    std::array<double, memory_size> numbers{};
    if constexpr (memory_size > 0) std::memcpy(numbers.data(), &memory, sizeof memory);
    return numbers;
  }

  DESCENT_INLINE auto prepare(Tick tick, typename R::Memory& memory) const {
    const TickWithNext both{tick, next_rate_};
    if constexpr (HasSums<R>) {
      return R::template prepare<T>(options_, both, memory, reduced_.sums);
    } else if constexpr (Averages<R>) {
      return R::template prepare<T>(options_, both, memory);
    } else {
      return R::template prepare<T>(options_, tick, memory);
    }
  }

  typename R::Options options_;
  Reduced<R, T> reduced_;
  double next_rate_ = 0;
  typename R::Memory memory_{};
  std::array<typename Kernel<T>::Call, 3> functions_{};  // by generality
};

}  // namespace descent::detail
