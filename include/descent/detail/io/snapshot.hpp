#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "descent/detail/io/bytes.hpp"
#include "descent/detail/io/saved_clock.hpp"
#include "descent/detail/support/description.hpp"
#include "descent/optimizer.hpp"

// The checkpoint format, version 1, as docs/checkpoints.md lays it out.

namespace descent::detail {

inline constexpr std::string_view checkpoint_magic = "\211descent\r\n\032\n";
inline constexpr std::uint32_t checkpoint_version = 1;

template <Parameter V>
void describe_type(Description& description) {
  using T = ScalarOf<V>;
  description.add("scalar",
                  {std::numeric_limits<T>::digits, " bits of precision in ", sizeof(T), " bytes (",
                   sizeof(T) == 4            ? "float"
                   : std::same_as<T, double> ? "double"
                                             : "long double",
                   ")"});
  description.add("order", {!is_vector<V> && is_row_major<V> ? "rows" : "columns"});
}

/// A checkpoint that has been read and verified, but not yet applied.
template <class S, Parameter V>
struct Staged {
  Clock clock;
  std::vector<double> memory{};
  V x = blank<V>();
  S state{};
  std::string training{};
};

struct Snapshot {
  /// Every option that affects the result, but the rate.
  template <RuleHolder H, Parameter V>
  static Description describe(const Stepper<H, V>& optimizer) {
    Description description;
    description.add("rule", {optimizer.name()});
    describe_type<V>(description);
    for (const std::string_view slot : optimizer.engine_.rule.slot_names()) {
      description.add("slot", {slot});
    }
    description.add("memory", {optimizer.engine_.rule.remembered().size()});
    for (const Setting& setting : optimizer.engine_.rule.settings()) {
      description.add(setting.name, {setting.value});
    }
    description.add("clip_norm", optimizer.step_options().clip_norm);
    description.add("clip_value", optimizer.step_options().clip_value);
    for (const auto& segment : optimizer.engine_.plan.segments()) {
      description.add(
          segment.end == endless ? "other entries" : join({"entries below ", segment.end}),
          {"decoupled_decay ", segment.decay, ", l2 ", segment.l2, ", rate_scale ",
           segment.rate_scale, segment.frozen ? ", frozen" : ""});
    }
    return description;
  }

  /// `training` is what `train` needs to go on, or empty.
  template <RuleHolder H, Parameter V, Like<V> X>
  static void write(Writer out, const Stepper<H, V>& optimizer, const X& x,
                    std::string_view training) {
    using T = ScalarOf<V>;
    const Shape shape = checked_shape<V>(x, "x");
    const Clock& clock = optimizer.engine_.clock;
    const Slots<const T> arrays =
        clock.steps > 0 ? optimizer.engine_.slots_for(shape) : Slots<const T>{};
    out.bytes(checkpoint_magic);
    out.number(checkpoint_version);
    out.text(describe(optimizer).text());
    out.number<std::int64_t>(shape.rows);
    out.number<std::int64_t>(shape.cols);
    SavedClock::write(out, clock);
    out.seal();

    for (const double number : optimizer.engine_.rule.remembered()) out.number(number);
    write_entries<V>(out, x, shape.size());
    for (Index k = 0; k < arrays.count; ++k) out.array(arrays[k], shape.size());
    out.text(training);
    out.seal();
  }

  /// Reads a checkpoint for this optimizer and an x of this shape, or of any if none is given.
  template <RuleHolder H, Parameter V>
  static auto read(Reader& in, const Stepper<H, V>& optimizer, std::optional<Shape> wanted) {
    read_signature(in);
    const std::string description = in.text();
    const auto rows = in.number<std::int64_t>();
    const auto cols = in.number<std::int64_t>();
    const SavedClock saved(in);
    in.verify_seal();
    if (const auto difference = first_difference(description, describe(optimizer).text())) {
      in.fail({"is for another optimizer: ", *difference});
    }
    const Shape shape = plausible_shape(in, rows, cols, saved);
    if (!wanted && optimizer.steps() > 0) wanted = optimizer.engine_.state.shape();
    if (const Shape fitting = wanted.value_or(nearest_shape<V>(shape)); shape != fitting) {
      in.fail({"is for an x of ", shape.str(), ", not of ", fitting.str()});
    }

    Staged<decltype(optimizer.engine_.state), V> staged{saved.resume(optimizer.engine_.clock, in)};
    const bool has_state = staged.clock.steps > 0;
    if (has_state && !optimizer.engine_.plan.lies_within(shape.size())) {
      in.fail({"is damaged: its groups lie outside its x"});
    }
    staged.memory = optimizer.engine_.rule.remembered();
    in.array(staged.memory.data(), std::ssize(staged.memory));
    const Index slot_count = has_state ? optimizer.engine_.rule.slot_count() : 0;
    in.expect(static_cast<std::uint64_t>(shape.size()),
              static_cast<std::uint64_t>(1 + slot_count) * sizeof(ScalarOf<V>));
    resize(staged.x, shape);
    in.array(data_of(staged.x), shape.size());
    if (has_state) staged.state.resize(shape, slot_count);
    for (Index k = 0; k < slot_count; ++k) in.array(staged.state.arrays()[k], shape.size());
    staged.training = in.text();
    in.verify_seal();
    return staged;
  }

  /// Moves all but x and the training state into the optimizer.
  template <class S, RuleHolder H, Parameter V>
  static void apply(Staged<S, V>& staged, Stepper<H, V>& optimizer) {
    using T = ScalarOf<V>;
    optimizer.engine_.clock = std::move(staged.clock);
    optimizer.engine_.rule.remember(staged.memory);
    optimizer.engine_.state = std::move(staged.state);
    const Slots<T> arrays = optimizer.engine_.state.arrays();
    Magnitude<T> size;
    for (Index k = 0; k < arrays.count; ++k) {
      size += optimizer.engine_.measure({arrays[k]}, size_of(staged.x));
    }
    optimizer.engine_.state_is_ordinary = is_ordinary(size);
  }

 private:
  static void read_signature(Reader& in) {
    for (const char expected : checkpoint_magic) {
      if (in.number<char>() != expected) in.fail({"is not a checkpoint of descent's"});
    }
    if (const auto version = in.number<std::uint32_t>(); version != checkpoint_version) {
      in.fail({"has format version ", version, ", but this release reads version ",
               checkpoint_version, "; it is damaged or comes from a later release"});
    }
  }

  static Shape plausible_shape(const Reader& in, std::int64_t rows, std::int64_t cols,
                               const SavedClock& clock) {
    if (rows < 0 || cols < 0 || rows > endless / (std::max<std::int64_t>)(cols, 1) ||
        !clock.is_possible()) {
      in.fail({"is damaged: its header holds an impossible number"});
    }
    return {static_cast<Index>(rows), static_cast<Index>(cols)};
  }

  template <Parameter V, Like<V> X>
  static void write_entries(Writer& out, const X& x, Index size) {
    using T = ScalarOf<V>;
    if constexpr (StoredAs<X, V>) {
      const View<const T> view = view_as<V>(x);
      if (view.contiguous()) return out.array(view.data, size);
      std::array<T, tile_size<T>> tile{};
      for (Index begin = 0; begin < size; begin += tile_size<T>) {
        const Index count = (std::min)(size - begin, tile_size<T>);
        view.read(begin, count, tile.data());
        out.array(tile.data(), count);
      }
    } else {
      write_entries<V>(out, evaluated<V>(x, "x"), size);
    }
  }
};

}  // namespace descent::detail
