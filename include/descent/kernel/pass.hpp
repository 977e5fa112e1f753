#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "descent/kernel/scan.hpp"
#include "descent/kernel/sweep.hpp"

namespace descent::detail {

inline constexpr Index most_slots = 6;

/// What a step would leave behind.
template <Real T>
struct Forecast {
  Magnitude<T> x{};
  Magnitude<T> state{};

  Forecast& operator+=(const Forecast& later) {
    x += later.x;
    state += later.state;
    return *this;
  }
};

/// One step's kernel, ready to run over any range of x with a gradient from any source.
template <Real T>
struct Pass {
  Kernel<T> kernel;
  View<T> x;
  Slots<T> slots;
  std::span<const Segment<T>> segments;
  Clipping<T> clipping;
  double rate;

  template <Source<T> G>
  void apply(const G& g, Index begin, Index end) const {
    if (x.direct() && g.direct()) {
      run(begin, end, x.cursor(begin), g.cursor(begin), slots.from(begin));
      return;
    }
    Stage x_stage;  // NOLINT(*-member-init): stages are written before they are read
    Stage g_stage;  // NOLINT(*-member-init)
    for (; begin < end; begin += stage_size) {
      const Index count = (std::min)(end - begin, stage_size);
      if (!x.direct()) x.read(begin, count, x_stage.data());
      run(begin, begin + count, x.direct() ? x.cursor(begin) : Cursor<T>{x_stage.data()},
          window(g, begin, count, g_stage.data()), slots.from(begin));
      if (!x.direct()) x.write(begin, count, x_stage.data());
    }
  }

  /// Takes the step on copies, to see whether it overflows. This works for any rule.
  template <Source<T> G>
  [[nodiscard]] DESCENT_COLD Forecast<T> rehearse(const G& g, Index begin, Index end) const {
    Stage x_stage{};
    Stage g_stage{};
    std::array<T, most_slots * stage_size> state_stage;  // NOLINT(*-member-init)
    const Slots<T> state{state_stage.data(), stage_size, slots.count};
    Forecast<T> forecast;
    for (; begin < end; begin += stage_size) {
      const Index count = (std::min)(end - begin, stage_size);
      const auto measure = [&](const T* entries) {
        return scan_tile<T>({entries}, segment_of(segments, begin), begin, begin + count);
      };
      x.read(begin, count, x_stage.data());
      for (Index k = 0; k < slots.count; ++k) std::copy_n(slots[k] + begin, count, state[k]);
      run(begin, begin + count, {x_stage.data()}, window(g, begin, count, g_stage.data()), state);
      forecast.x += measure(x_stage.data());
      for (Index k = 0; k < slots.count; ++k) forecast.state += measure(state[k]);
    }
    return forecast;
  }

 private:
  static constexpr Index stage_size = 2048 / sizeof(T);
  using Stage = std::array<T, stage_size>;

  void run(Index begin, Index end, Cursor<T> xs, Cursor<const T> gs, Slots<T> state) const {
    kernel({begin, end, xs, gs, state, segment_of(segments, begin), clipping, rate});
  }
};

}  // namespace descent::detail
