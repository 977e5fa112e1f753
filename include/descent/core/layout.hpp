#pragma once

#include <Eigen/Core>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "descent/core/parameters.hpp"
#include "descent/support/setting.hpp"

namespace descent {

/// Storage whose entries are adjacent, and that outlives a view of it.
template <class X, class E = std::remove_cvref_t<X>>
concept FlatStorage =
    DenseExpression<E> && E::IsVectorAtCompileTime == 1 && E::InnerStrideAtCompileTime == 1 &&
    requires(X x) { x.data(); } && (std::is_lvalue_reference_v<X> || !Parameter<E>);

/// A named range of a flat vector that holds one tensor of a model.
struct Block {
  std::string name{};
  Index offset = 0;
  Index rows = 0;
  Index cols = 1;

  [[nodiscard]] Index size() const { return rows * cols; }
  [[nodiscard]] Index end() const { return offset + size(); }

  /// This block of x or g as a column-major matrix, writable if the vector is.
  template <FlatStorage X>
  auto operator()(X&& flat) const {
    using Entry = std::remove_pointer_t<decltype(flat.data())>;
    using Matrix =
        Eigen::Matrix<std::remove_const_t<Entry>, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
    require_within(flat.size());
    return Eigen::Map<std::conditional_t<std::is_const_v<Entry>, const Matrix, Matrix>>(
        flat.data() + offset, static_cast<Eigen::Index>(rows), static_cast<Eigen::Index>(cols));
  }

  /// The same as a column vector, such as a bias.
  template <FlatStorage X>
  auto vector(X&& flat) const {
    require_within(flat.size());
    return flat.segment(static_cast<Eigen::Index>(offset), static_cast<Eigen::Index>(size()));
  }

  /// An entry of the flat vector, in words.
  [[nodiscard]] auto place_of(Index index) const {
    return [this, at = index - offset](detail::TextSink out) {
      if (cols == 1) detail::write_to(out, {"entry ", at});
      if (cols != 1) detail::write_to(out, {"row ", at % rows, ", column ", at / rows});
      detail::write_to(out, {" of block \"", name, "\""});
    };
  }

  void require_within(Index entries) const {
    // Two factors below 2^15 cannot overflow, which spares most calls a division.
    const bool overflows = (rows | cols) >= (1 << 15) && cols > 0 && rows > most_entries / cols;
    if (offset < 0 || rows < 0 || cols < 0 || overflows || size() > entries - offset) {
      detail::reject({"block \"", name, "\" has ", rows, " x ", cols, " entries from index ",
                      offset, ", but the vector has ", entries == most_entries ? "at most " : "",
                      "size ", entries});
    }
  }

  static constexpr Index most_entries = (std::numeric_limits<Eigen::Index>::max)();
};

/// Lays the tensors of a model end to end in one vector.
class Layout {
 public:
  DESCENT_ON_DEMAND Block add(std::string name, Index rows, Index cols = 1) {
    detail::at_least("Layout", "rows", rows, 0);
    detail::at_least("Layout", "cols", cols, 0);
    if (find(name) != nullptr) detail::reject({"Layout: \"", name, "\" was added before"});
    Block block{std::move(name), size(), rows, cols};
    block.require_within(Block::most_entries);
    return blocks_.emplace_back(std::move(block));
  }

  Block operator[](std::string_view name) const {
    if (const Block* block = find(name)) return *block;
    std::string known;
    for (const Block& block : blocks_)
      known += detail::join({known.empty() ? "" : ", ", block.name});
    detail::reject({"Layout: no block is named \"", name, "\"; the blocks are: ", known});
  }

  /// The size of the vector that holds every block.
  [[nodiscard]] Index size() const { return blocks_.empty() ? 0 : blocks_.back().end(); }
  [[nodiscard]] const std::vector<Block>& blocks() const { return blocks_; }

 private:
  [[nodiscard]] const Block* find(std::string_view name) const {
    for (const Block& block : blocks_) {
      if (block.name == name) return &block;
    }
    return nullptr;
  }

  std::vector<Block> blocks_;
};

}  // namespace descent
