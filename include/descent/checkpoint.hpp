#pragma once

#include <concepts>
#include <filesystem>
#include <istream>
#include <optional>
#include <ostream>
#include <string_view>
#include <type_traits>
#include <utility>

#include "descent/detail/io/files.hpp"
#include "descent/detail/io/snapshot.hpp"

namespace descent {
namespace detail {

inline constexpr std::string_view stream_name = "in the stream";

template <Optimizer O, Like<ParametersOf<O>> X>
void save_file(const std::filesystem::path& path, const O& optimizer, const X& x,
               std::string_view training) {
  AtomicFile file(path);
  const auto sink = [&file](std::string_view bytes) { file.write(bytes); };
  Snapshot::write(Writer(sink), optimizer, x, training);
  file.commit();
}

/// What `load` can put an x into.
template <class X, class O>
concept LoadTarget = Writable<X> && Like<std::remove_cvref_t<X>, ParametersOf<O>>;

template <Optimizer O, class X>
void load_from(Reader in, bool is_whole_file, O& optimizer, X& x) {
  using V = ParametersOf<O>;
  std::optional<Shape> shape = checked_shape<V>(x, "x");
  if (std::same_as<X, V> && shape->size() == 0) shape.reset();
  auto staged = Snapshot::read(in, optimizer, shape);
  if (is_whole_file) in.require_end();
  Snapshot::apply(staged, optimizer);
  // Copied and not moved, since views of x may point to its storage.
  if constexpr (Real<X> || std::same_as<X, V>) {
    x = staged.x;
  } else {
    assign<V>(x, staged.x);
  }
}

}  // namespace detail

/// Saves x and all of the optimizer's state. The file is replaced atomically and is on the disk
/// when this returns; after any failure the previous file is whole.
template <Optimizer O, detail::Like<ParametersOf<O>> X>
void save(const std::filesystem::path& path, const O& optimizer, const X& x) {
  detail::save_file(path, optimizer, x, {});
}

/// The same bytes, to a stream in binary mode.
template <Optimizer O, detail::Like<ParametersOf<O>> X>
void save(std::ostream& out, const O& optimizer, const X& x) {
  const auto sink = [&out](std::string_view bytes) {
    out.write(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  };
  detail::Snapshot::write(detail::Writer(sink), optimizer, x, {});
  if (!out.flush()) detail::fail_checkpoint(detail::stream_name, {"cannot be written"});
}

/// Restores x and the state of an optimizer that has the same rule and options as the saved one. An
/// empty x takes the saved shape. Throws CheckpointError, with nothing changed, for any other file.
template <Optimizer O, detail::LoadTarget<O> X>
void load(const std::filesystem::path& path, O& optimizer, X&& x) {
  std::ifstream file = detail::open_checkpoint(path);
  detail::load_from({file, detail::quoted(path)}, true, optimizer, x);
}

/// The same from a stream, which is left at the end of the checkpoint.
template <Optimizer O, detail::LoadTarget<O> X>
void load(std::istream& in, O& optimizer, X&& x) {
  detail::load_from({in, std::string(detail::stream_name)}, false, optimizer, x);
}

}  // namespace descent
