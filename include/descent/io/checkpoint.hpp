#pragma once

#include <concepts>
#include <filesystem>
#include <istream>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/core/plain_type.hpp"
#include "descent/io/files.hpp"
#include "descent/io/named_blocks.hpp"

namespace descent {
namespace detail {

inline constexpr const char* stream_name = "in the stream";

/// Replaces the file with what `write(sink)` gives.
DESCENT_ON_DEMAND void write_file(const std::filesystem::path& path,
                                  FunctionRef<void(ByteSink)> write) {
  AtomicFile<> file(path);
  write([&file](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

template <Optimizer O, Like<ParametersOf<O>> X>
void write_optimizer(ByteSink sink, const O& optimizer, const X& x, const Layout& layout) {
  require_layout_of(layout, checked_shape<ParametersOf<O>>(x, "x").size());
  auto average = blank<ParametersOf<O>>();
  const bool averages = write_average(optimizer, x, average);
  write_checkpoint(sink, optimizer, x, averages ? &average : nullptr, 0,
                   [&](RecordWriter& out) { write_layout(out, layout); });
}

/// What `load` can put a V into.
template <class X, class V>
concept LoadTarget = Writable<X> && Like<std::remove_cvref_t<X>, V>;

/// Gives x what `read(records, shape)` returns, once it has verified all of the checkpoint. The
/// shape is unset for an x that takes any.
template <Parameter V, class X>
void load_point(Reader reader, bool is_whole_file, X& x, const auto& read) {
  std::optional<Shape> shape = checked_shape<V>(x, "x");
  if (std::same_as<X, V> && shape->size() == 0) shape.reset();
  V point = read_records(reader, [&](RecordReader& in) { return read(in, shape); });
  if (is_whole_file) reader.require_end();
  if constexpr (Real<X>) {
    x = point;
  } else if (shape) {
    assign<V>(x, point);  // and not a swap, since views of x may point to its storage
  } else if constexpr (std::same_as<X, V>) {
    x.swap(point);
  }
}

template <Optimizer O, class X, Parameter V = ParametersOf<O>>
void load_optimizer(Reader reader, bool is_whole_file, O& optimizer, X& x, const Layout& layout) {
  O staged = optimizer;
  load_point<V>(std::move(reader), is_whole_file, x,
                [&](RecordReader& in, std::optional<Shape> shape) {
                  V found = read_optimizer(in, staged, shape);
                  if (skip_to_part(in, "layout")) {
                    require_same_layout(in, size_of(found), layout);
                    skip_to_part(in, "end");
                  }
                  return found;
                });
  optimizer = std::move(staged);
}

template <Parameter V, class X>
void load_weights(Reader reader, bool is_whole_file, X& x) {
  load_point<V>(std::move(reader), is_whole_file, x,
                [](RecordReader& in, std::optional<Shape> shape) {
                  V found = read_weights<V>(in, shape);
                  if (skip_to_part(in, "layout")) refuse_without_layout(in);
                  return found;
                });
}

template <Parameter V, class X>
void load_blocks(Reader reader, bool is_whole_file, X& x, const Layout& layout) {
  if (layout.blocks().empty()) reject({"load: the layout has no block"});
  load_point<V>(std::move(reader), is_whole_file, x,
                [&](RecordReader& in, std::optional<Shape> shape) {
                  V found = read_blocks<V>(in, layout, shape);
                  skip_to_part(in, "end");
                  return found;
                });
}

}  // namespace detail

/// Saves x and all of the optimizer's state. The file is replaced atomically and is on the disk
/// when this returns; after any failure the previous file is whole. A layout names the blocks of x.
template <Optimizer O, detail::Like<ParametersOf<O>> X>
void save(const std::filesystem::path& path, const O& optimizer, const X& x,
          const Layout& layout = {}) {
  detail::write_file(
      path, [&](detail::ByteSink sink) { detail::write_optimizer(sink, optimizer, x, layout); });
}

/// The same bytes, to a stream in binary mode.
template <Optimizer O, detail::Like<ParametersOf<O>> X>
void save(std::ostream& out, const O& optimizer, const X& x, const Layout& layout = {}) {
  const auto sink = [&out](std::string_view bytes) {
    out.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  };
  detail::write_optimizer(sink, optimizer, x, layout);
  if (!out.flush()) detail::fail_checkpoint(detail::stream_name, {"cannot be written"});
}

/// Restores x and the state of an optimizer that has the same rule and options as the saved one. An
/// empty x takes the saved shape. Throws CheckpointError, with nothing changed, for any other file,
/// and for one that names other blocks than `layout`.
template <Optimizer O, detail::LoadTarget<ParametersOf<O>> X>
void load(const std::filesystem::path& path, O& optimizer, X&& x, const Layout& layout = {}) {
  std::ifstream file = detail::open_checkpoint(path);
  detail::load_optimizer({file, detail::quoted(path)}, true, optimizer, x, layout);
}

/// The same from a stream, which is left at the end of the checkpoint.
template <Optimizer O, detail::LoadTarget<ParametersOf<O>> X>
void load(std::istream& in, O& optimizer, X&& x, const Layout& layout = {}) {
  detail::load_optimizer({in, detail::stream_name}, false, optimizer, x, layout);
}

/// The weights alone, for serving: the x of `save` or its schedule-free average, or what `train`
/// would have returned. The optimizer's state is verified on the way, but not held in memory.
/// A file that names its blocks is refused: give their layout.
template <class X, Parameter V = detail::PlainOf<std::remove_cvref_t<X>>>
  requires detail::LoadTarget<X, V>
void load(const std::filesystem::path& path, X&& x) {
  std::ifstream file = detail::open_checkpoint(path);
  detail::load_weights<V>({file, detail::quoted(path)}, true, x);
}

template <class X, Parameter V = detail::PlainOf<std::remove_cvref_t<X>>>
  requires detail::LoadTarget<X, V>
void load(std::istream& in, X&& x) {
  detail::load_weights<V>({in, detail::stream_name}, false, x);
}

/// The same by name: each block of `layout` gets the saved block of that name, which must have its
/// shape. The file may hold more blocks, in any order, and another scalar type.
template <class X, Parameter V = detail::PlainOf<std::remove_cvref_t<X>>>
  requires detail::LoadTarget<X, V>
void load(const std::filesystem::path& path, X&& x, const Layout& layout) {
  std::ifstream file = detail::open_checkpoint(path);
  detail::load_blocks<V>({file, detail::quoted(path)}, true, x, layout);
}

template <class X, Parameter V = detail::PlainOf<std::remove_cvref_t<X>>>
  requires detail::LoadTarget<X, V>
void load(std::istream& in, X&& x, const Layout& layout) {
  detail::load_blocks<V>({in, detail::stream_name}, false, x, layout);
}

}  // namespace descent
