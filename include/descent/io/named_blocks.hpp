#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "descent/core/layout.hpp"
#include "descent/io/checkpoint_file.hpp"
#include "descent/support/exceptions.hpp"

// The part of a checkpoint that names the blocks of x.

namespace descent::detail {

/// An empty layout names nothing, and so fits any x.
inline void require_layout_of(const Layout& layout, Index size) {
  if (layout.blocks().empty() || layout.size() == size) return;
  reject({"the layout has ", layout.size(), " entries, but x has ", size});
}

DESCENT_COLD inline std::string description_of(const Block& block) {
  return join({block.name, ": ", block.rows, " x ", block.cols});
}

DESCENT_ON_DEMAND DESCENT_COLD void write_layout(RecordWriter& out, const Layout& layout) {
  if (layout.blocks().empty()) return;
  out.part("layout");
  const StateVisitor keep(out);
  std::uint64_t count = layout.blocks().size();
  keep(count);
  for (Block block : layout.blocks()) {
    std::array<std::int64_t, 2> shape{block.rows, block.cols};
    keep(block.name);
    keep(shape);
  }
}

/// Reads the part, which has begun. `size` is that of the saved x.
DESCENT_ON_DEMAND DESCENT_COLD Layout read_layout(RecordReader& in, Index size) {
  const StateVisitor keep(in);
  in.expect("is damaged");
  Layout layout;
  std::uint64_t count = 0;
  keep(count);
  bool possible = true;
  for (; count > 0 && possible; --count) {
    std::string name;
    std::array<std::int64_t, 2> shape{};
    keep(name);
    keep(shape);
    const Shape extents{static_cast<Index>(shape[0]), static_cast<Index>(shape[1])};
    possible =
        extents.rows == shape[0] && extents.cols == shape[1] &&
        !catching<std::invalid_argument>([&] { layout.add(name, extents.rows, extents.cols); });
  }
  if (!possible || layout.size() != size) keep.refuse("is damaged: its blocks do not make up x");
  return layout;
}

/// Without a layout, nothing would show that the blocks have moved since the file was written.
[[noreturn]] DESCENT_COLD inline void refuse_without_layout(RecordReader& in) {
  StateVisitor(in).refuse(
      "names the blocks of x, so give their Layout: as the last argument of load, or as .layout to "
      "train");
}

/// Reads the part. An optimizer's state lies in the order of x, so it cannot be loaded under
/// another layout.
DESCENT_ON_DEMAND DESCENT_COLD void require_same_layout(RecordReader& in, Index size,
                                                        const Layout& layout) {
  if (layout.blocks().empty()) refuse_without_layout(in);
  const Layout saved = read_layout(in, size);
  const auto block = [](const Layout& of, std::size_t k) {
    return k < of.blocks().size() ? description_of(of.blocks()[k]) : std::string();
  };
  for (std::size_t k = 0; k < (std::max)(saved.blocks().size(), layout.blocks().size()); ++k) {
    if (block(saved, k) == block(layout, k)) continue;
    StateVisitor(in).refuse(join({"is for another layout: block ", k + 1, " is ",
                                  difference(block(saved, k), block(layout, k)),
                                  ". load(path, x, layout) gives its weights by name"}));
  }
}

DESCENT_ON_DEMAND const Block& saved_block(const StateVisitor& keep, const Layout& saved,
                                           const Block& wanted) {
  std::string names;
  for (const Block& block : saved.blocks()) {
    if (block.name != wanted.name) {
      names += join({names.empty() ? "" : ", ", block.name});
    } else if (block.rows != wanted.rows || block.cols != wanted.cols) {
      keep.refuse(join({"has a block of another shape: ",
                        difference(description_of(block), description_of(wanted))}));
    } else {
      return block;
    }
  }
  keep.refuse(join({"has no block named \"", wanted.name, "\"; its blocks are: ", names}));
}

/// Reads weights of type S and their layout, and writes the blocks that x has.
template <Real S, Real T>
void read_blocks_from(RecordReader& in, const Layout& layout, T* x) {
  const StateVisitor keep(in);
  std::vector<S> weights;
  keep(weights);
  if (!skip_to_part(in, "layout")) {
    keep.refuse("does not name its blocks: it was written without a layout, so use load(path, x)");
  }
  const Layout saved = read_layout(in, std::ssize(weights));
  for (const Block& block : layout.blocks()) {
    const S* const from = weights.data() + saved_block(keep, saved, block).offset;
    for (Index i = 0; i < block.size(); ++i) {
      x[block.offset + i] = static_cast<T>(from[i]);
      if (is_finite(x[block.offset + i]) || !is_finite(from[i])) continue;
      keep.refuse(join({"holds ", from[i], " at ", block.place_of(block.offset + i),
                        ", which is too large for the scalar type of x"}));
    }
  }
}

/// The weights in the order of `layout`, from a file of any scalar type.
template <Parameter V>
V read_blocks(RecordReader& in, const Layout& layout, std::optional<Shape> wanted) {
  V x = blank<V>();
  resize(x, wanted.value_or(nearest_shape_of<MatrixOf<V>>({layout.size(), 1})));
  require_layout_of(layout, size_of(x));
  require_part(in, in.next_part(), "weights");
  const std::string scalar = in.any_setting();
  in.any_setting();  // the storage order, which blocks do not depend on
  const auto read_as = [&]<Real S>(S /*type*/) {
    if (scalar != join({"scalar = ", scalar_description<S>()})) return false;
    read_blocks_from<S>(in, layout, data_of(x));
    return true;
  };
  if (!read_as(0.0F) && !read_as(0.0) && !read_as(0.0L)) {
    StateVisitor(in).refuse(join({"is for a type that this machine lacks: ", scalar}));
  }
  return x;
}

}  // namespace descent::detail
