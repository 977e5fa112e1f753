#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/detail/step/check.hpp"
#include "descent/rules/rule.hpp"
#include "descent/state.hpp"

namespace descent::detail {

/// A step over adjacent entries with nothing around the rule.
template <Real T>
struct PlainStep {
  T* x;
  const T* g;
  Index size;
  Slots<T> state;
  bool scans;  ///< whether g must first be found too small to cause an overflow
};

/// A rule with its options and its memory, compiled for the scalar type T.
template <Rule R, Real T>
class RuleKernel {
  static constexpr std::size_t slot_total = R::slot_names.size();

 public:
  static constexpr int fixed_slot_count = static_cast<int>(slot_total);
  static_assert(fixed_slot_count <= most_slots, "descent: a rule may have at most 6 slots");

  explicit RuleKernel(typename R::Options options) : options_(std::move(options)) {
    for (const Setting& setting : R::settings(options_)) checked(R::name, setting);
  }

  [[nodiscard]] const typename R::Options& options() const { return options_; }
  [[nodiscard]] const typename R::Memory& memory() const { return memory_; }
  static constexpr std::string_view name() { return R::name; }
  static constexpr Index slot_count() { return fixed_slot_count; }

  static constexpr bool follows_rate() {
    return !requires { requires !R::follows_rate; };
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

  /// Hands this step's kernel to `use`. The rule's memory moves on only if `commits`.
  template <Extent E>
  DESCENT_INLINE void with_kernel(Tick tick, bool commits, FunctionRef<void(Kernel<T>)> use) {
    typename R::Memory memory = memory_;
    const auto update = R::template prepare<T>(options_, tick, memory);
    use([&](Runs<T> runs, const KernelArguments<T>& with) {
      dispatch<T, E>([&]<class P>()
                         DESCENT_INLINE_LAMBDA { update_runs<P, slot_total>(update, runs, with); });
    });
    if (commits) memory_ = memory;
  }

  /// The scan and the kernel in one call, with no tests for options in the loop. Returns false,
  /// with nothing changed, if the scan objects. `work` is a DriverWork or nothing.
  template <Extent E, std::same_as<DriverWork<T>>... Work>
  DESCENT_INLINE bool try_plain_step(Tick tick, const PlainStep<T>& step, const Work&... work) {
    const auto job = [&]<class P>() DESCENT_INLINE_LAMBDA {
      if (step.scans && !is_overflow_safe(largest_in_lanes<P>(step.g, step.size).largest_lane())) {
        return false;
      }
      SegmentOptions<T> options;
      options.operations = sizeof...(Work) > 0 ? Operation::driver_work : 0;
      update_run<P, slot_total>(R::template prepare<T>(options_, tick, memory_), options,
                                Run<T>{0, step.size, step.x, step.g, nullptr}, step.state,
                                DriverWork<T>{work...});
      return true;
    };
    if (step.size <= few_entries) return dispatch<T, Extent::few>(job);
    return dispatch<T, E>(job);
  }

  void reset() { memory_ = {}; }

  void remember(const StateVisitor& keep) {
    keep.setting("rule", R::name);
    for (const std::string_view slot : R::slot_names) keep.setting("slot", slot);
    keep.setting("memory", memory_size);
    for (const Setting& setting : R::settings(options_)) keep.setting(setting.name, setting.value);
    std::array<double, memory_size> numbers{};
    if constexpr (memory_size > 0) std::memcpy(numbers.data(), &memory_, sizeof memory_);
    keep(numbers);
    if constexpr (memory_size > 0) {
      void* const memory = &memory_;
      if (keep.is_loading()) std::memcpy(memory, numbers.data(), sizeof memory_);
    }
  }

 private:
  static constexpr std::size_t memory_size = sizeof(typename R::Memory) / sizeof(double);
  static_assert(std::is_empty_v<typename R::Memory> || sizeof(typename R::Memory) % 8 == 0,
                "descent: a rule's Memory must be a struct of doubles");

  typename R::Options options_;
  typename R::Memory memory_{};
};

}  // namespace descent::detail
