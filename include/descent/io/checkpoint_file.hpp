#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "descent/io/version1.hpp"
#include "descent/step/optimizer.hpp"

// The parts of a checkpoint that `save` and `train` share: the weights, x and the optimizer.

namespace descent::detail {

inline constexpr std::string_view checkpoint_signature = "\211descent\r\n\032\n";
inline constexpr std::uint32_t checkpoint_version = 2;

template <Real T>
std::string scalar_description() {
  const char* const name = std::same_as<T, float>    ? "float"
                           : std::same_as<T, double> ? "double"
                                                     : "long double";
  return join(
      {std::numeric_limits<T>::digits, " bits of precision in ", sizeof(T), " bytes (", name, ")"});
}

template <Parameter V>
void remember_type(const StateVisitor& keep) {
  keep.setting("scalar", scalar_description<ScalarOf<V>>());
  keep.setting("order", !is_vector<V> && is_row_major<V> ? "rows" : "columns");
}

/// Saving only reads, though the one `remember` that serves loading too cannot be const.
template <Stateful S>
void write_state(Archive& out, const S& object) {
  const_cast<S&>(object).remember(StateVisitor(out));  // NOLINT(*-const-cast)
}

template <Parameter V, Like<V> X>
void write_point(RecordWriter& out, const X& x) {
  using T = ScalarOf<V>;
  if constexpr (StoredAs<X, V>) {
    const Shape shape = checked_shape<V>(x, "x");
    const View<const T> view = view_as<V>(x);
    out.header(record_for(array_type<T>(), shape));
    if (view.contiguous()) {
      out.bytes().array(view.data, shape.size());
    } else {
      std::array<T, tile_size<T>> tile{};
      for (Index begin = 0; begin < shape.size(); begin += tile_size<T>) {
        const Index count = (std::min)(shape.size() - begin, tile_size<T>);
        view.read(begin, count, tile.data());
        out.bytes().array(tile.data(), count);
      }
    }
    out.bytes().write_checksum();
  } else {
    write_point<V>(out, evaluated<V>(x, "x"));
  }
}

/// `weights` is what a serving program gets, if that is not x. `write_more` may add parts.
template <Optimizer O, Like<ParametersOf<O>> X>
void write_checkpoint(ByteSink sink, const O& optimizer, const X& x, const ParametersOf<O>* weights,
                      std::int64_t steps_ahead, FunctionRef<void(RecordWriter&)> write_more) {
  using V = ParametersOf<O>;
  [[maybe_unused]] const Shape shape = checked_shape<V>(x, "x");
  if constexpr (BuiltInOptimizer<O>) {
    if (optimizer.steps() > 0) Access::engine(optimizer).require_fit(shape);
  }
  RecordWriter out(sink);
  out.steps_ahead = steps_ahead;
  out.bytes().bytes(checkpoint_signature);
  out.bytes().number(checkpoint_version);
  out.part("weights");
  remember_type<V>(StateVisitor(out));
  if (weights != nullptr) {
    write_point<V>(out, *weights);
    out.part("iterate");
  }
  write_point<V>(out, x);
  out.part("optimizer");
  write_state(out, optimizer);
  write_more(out);
  out.part("end");
}

/// Reads the signature, and returns `read(records)` with the reader for the file's version.
auto read_records(std::same_as<Reader> auto& file, const std::invocable<RecordReader&> auto& read) {
  for (const char expected : checkpoint_signature) {
    if (file.template number<char>() != expected) file.fail({"is not a checkpoint of descent's"});
  }
  const auto version = file.template number<std::uint32_t>();
  if (version == 1) {
    Version1Reader records(file);
    return read(records);
  }
  if (version != checkpoint_version) {
    file.fail({"has format version ", version, ", but this release reads up to version ",
               checkpoint_version, "; it is damaged or comes from a later release"});
  }
  RecordReader records(file);
  return read(records);
}

inline void require_part(RecordReader& in, std::string_view found, std::string_view wanted) {
  if (found == wanted) return;
  StateVisitor(in).refuse(join({"is damaged or comes from a later release: it has a part \"", found,
                                "\" in place of \"", wanted, "\""}));
}

/// Verifies the parts before this one without keeping them. Returns false if the file ends first.
inline bool skip_to_part(RecordReader& in, std::string_view wanted) {
  std::string part = in.next_part();
  while (part != wanted && part != "end") part = in.skip_part();
  return part == wanted;
}

/// Reads a point of the wanted shape, or of any if none is given.
template <Parameter V>
void read_point(RecordReader& in, V& x, std::optional<Shape> wanted) {
  in.array(array_type<ScalarOf<V>>(), shape_as<V>(x), [&](Shape shape) -> std::optional<void*> {
    if (const Shape fitting = wanted.value_or(nearest_shape_of<MatrixOf<V>>(shape));
        shape != fitting) {
      StateVisitor(in).refuse(join({"is for an x of ", shape.str(), ", not of ", fitting.str()}));
    }
    resize(x, shape);
    return data_of(x);
  });
}

template <Parameter V>
V read_weights(RecordReader& in, std::optional<Shape> wanted) {
  require_part(in, in.next_part(), "weights");
  in.expect("is for another type of x");
  remember_type<V>(StateVisitor(in));
  V x = blank<V>();
  read_point(in, x, wanted);
  return x;
}

/// Reads x, and the state into `optimizer`, which should be a copy: a refusal leaves it half read.
template <Optimizer O, Parameter V = ParametersOf<O>>
V read_optimizer(RecordReader& in, O& optimizer, std::optional<Shape> wanted) {
  if constexpr (BuiltInOptimizer<O>) {
    if (!wanted && optimizer.steps() > 0) wanted = Access::engine(optimizer).shape();
  }
  V x = read_weights<V>(in, wanted);
  std::string part = in.next_part();
  if (part == "iterate") {
    read_point(in, x, shape_as<V>(x));
    part = in.next_part();
  }
  require_part(in, part, "optimizer");
  in.expect("is for another optimizer");
  optimizer.remember(StateVisitor(in));
  if constexpr (BuiltInOptimizer<O>) {
    if (optimizer.steps() > 0 && !Access::engine(optimizer).fits(shape_as<V>(x))) {
      StateVisitor(in).refuse("is damaged: its state does not fit its x");
    }
  }
  return x;
}

}  // namespace descent::detail
