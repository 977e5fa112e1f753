#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/detail/step/pass.hpp"
#include "descent/rules/rule.hpp"

namespace descent::detail {

/// A rule with its options and its memory, compiled into a kernel for the scalar type T.
template <Rule R, Real T>
class BoundRule {
 public:
  static constexpr int fixed_slot_count = static_cast<int>(R::slot_names.size());
  static_assert(fixed_slot_count <= most_slots, "descent: a rule may have at most 6 slots");

  explicit BoundRule(typename R::Options options) : options_(std::move(options)) {
    for (const Setting& setting : R::settings(options_)) checked(R::name, setting);
  }

  [[nodiscard]] const typename R::Options& options() const { return options_; }
  [[nodiscard]] const typename R::Memory& memory() const { return memory_; }
  [[nodiscard]] std::string_view name() const { return R::name; }
  [[nodiscard]] std::span<const std::string_view> slot_names() const { return R::slot_names; }
  [[nodiscard]] Index slot_count() const { return fixed_slot_count; }
  [[nodiscard]] std::vector<Setting> settings() const {
    const auto list = R::settings(options_);
    return {list.begin(), list.end()};
  }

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

  /// Hands this step's kernel to `take`, and remembers the step if that returns true.
  template <Extent E>
  DESCENT_INLINE void step(Tick tick, const std::predicate<Kernel<T>> auto& take) {
    typename R::Memory memory = memory_;
    using Update = decltype(R::template prepare<T>(options_, tick, memory));
    const Sweeper<E, R::slot_names.size(), Update> kernel{
        R::template prepare<T>(options_, tick, memory)};
    if (take(kernel)) memory_ = memory;
  }

  /// A step over a few adjacent entries with nothing around the rule, inlined into the caller.
  DESCENT_INLINE DESCENT_FLATTEN void step_few(Tick tick, T* x, const T* g, const Slots<T>& arrays,
                                               Index size) {
    const auto update = R::template prepare<T>(options_, tick, memory_);
    DESCENT_UNROLL
    for (Index i = 0; i < few_entries; ++i) {
      if (i < size) {
        update_run<Single<T>, R::slot_names.size()>(
            update, Treatment<T>{},
            Run<T>{
                x + i, g + i, {R::slot_names.empty() ? nullptr : arrays.data + i, arrays.stride}},
            1);
      }
    }
  }

  void reset() { memory_ = {}; }

  /// The memory as plain numbers, for checkpoints.
  [[nodiscard]] std::vector<double> remembered() const {
    std::vector<double> numbers(memory_size);
    if constexpr (memory_size > 0) std::memcpy(numbers.data(), &memory_, sizeof memory_);
    return numbers;
  }
  void remember([[maybe_unused]] std::span<const double> numbers) {
    if constexpr (memory_size > 0) {
      std::memcpy(static_cast<void*>(&memory_), numbers.data(), sizeof memory_);
    }
  }

 private:
  static constexpr std::size_t memory_size = sizeof(typename R::Memory) / 8;
  static_assert(std::is_empty_v<typename R::Memory> || sizeof(typename R::Memory) % 8 == 0,
                "descent: a rule's Memory must be a struct of doubles");

  typename R::Options options_;
  typename R::Memory memory_{};
};

}  // namespace descent::detail
