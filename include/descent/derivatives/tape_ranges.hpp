#pragma once

#include <Eigen/SparseCore>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "descent/derivatives/autodiff/tape.hpp"
#include "descent/linear/sparse/rows.hpp"

namespace descent::detail::ad {

/// Adjacent nodes of a tape that has no matrix operations, with the rows of the Jacobian that are
/// to be read from them.
template <Real T>
struct TapePart {
  const Node<T>* nodes;  ///< valid from `begin` to `end`
  NodeIndex variables;
  NodeIndex begin;
  NodeIndex end;
  const NodeIndex* roots;  ///< the node of each result
  int first_row;
  int end_row;
};

/// Refills a sparse Jacobian by plain reverse sweeps, each over the range of the tape that two rows
/// depend on. Where results are computed a few at a time, that is several times as fast as finding
/// the pattern. A hash of each part shows whether its nodes and its pattern are still the same.
template <Real T>
class TapeRanges {
  using Jacobian = Eigen::SparseMatrix<T, Eigen::RowMajor>;
  using Pair = Eigen::Array<T, 2, 1, Eigen::DontAlign>;

 public:
  /// The first node under each result, or a number beyond the tape if there is none.
  List<NodeIndex> firsts;

  /// Takes the rows as those of the next part.
  void remember(const TapePart<T>& part, const Jacobian& jacobian) {
    hashes_.push_back(hash_of(part, jacobian));
    for (int i = part.first_row; i < part.end_row; ++i)
      longest_ = (std::max)(longest_, length_of({firsts[i], part.roots[i]}));
  }

  /// Gives each row the gradient of its root. Returns false if the part is not the one with that
  /// number, or a derivative needs the rule that 0 × ∞ is 0.
  DESCENT_NOINLINE bool refill(int number, const TapePart<T>& part, Jacobian& jacobian) {
    if (number >= hashes_.count() || hashes_[number] != hash_of(part, jacobian)) return false;
    const NodeIndex mask = std::bit_ceil(2 * longest_) - 1;
    adjoints_.resize(std::size_t{part.variables} + mask + 2, Pair::Zero());
    const Adjoints adjoints{adjoints_.data(), &adjoints_[part.variables + 1], part.variables, mask};
    const int* const starts = jacobian.outerIndexPtr();
    const int* const columns = jacobian.innerIndexPtr();
    T* const values = jacobian.valuePtr();
    Pair sum = Pair::Zero();
    for (int i = part.first_row; i < part.end_row;) {
      Range range{firsts[i], part.roots[i]};
      if (range.last != 0) adjoints[range.last] = Pair(1, 0);
      const int begin = starts[i];
      const int middle = starts[++i];
      if (i < part.end_row && join(range, {firsts[i], part.roots[i]})) {
        if (part.roots[i] != 0) adjoints[part.roots[i]] += Pair(0, 1);
        ++i;
      }
      const int end = starts[i];
      sweep(part.nodes, range, adjoints);
      sum += take_rows(adjoints.own + 1, columns + begin, values + begin, middle - begin,
                       end - middle);
    }
    return is_finite(sum.sum()) && is_plain_zero(adjoints[0].abs().sum());
  }

 private:
  struct Range {
    NodeIndex first;
    NodeIndex last;
  };

  /// The variables have their own adjoints. The other nodes share a ring that holds any range.
  struct Adjoints {
    Pair* own;
    Pair* ring;
    NodeIndex variables;
    NodeIndex mask;

    DESCENT_INLINE Pair& operator[](NodeIndex k) const {
      return k <= variables ? own[k] : ring[k & mask];
    }
  };

  /// Most nodes use the one before them. That adjoint is kept in a register.
  DESCENT_INLINE static void sweep(const Node<T>* nodes, Range range, Adjoints adjoints) {
    Pair carried = Pair::Zero();
    for (NodeIndex k = range.last; k >= range.first; --k) {
      const Node<T>& node = nodes[k];
      Pair& own = adjoints.ring[k & adjoints.mask];
      carried += own;
      own.setZero();
      adjoints[node.right] += node.right_partial * carried;
      if (node.left == k - 1 && k != range.first) {
        carried *= node.left_partial;
      } else {
        adjoints[node.left] += node.left_partial * carried;
        carried.setZero();
      }
    }
  }

  DESCENT_INLINE static NodeIndex length_of(Range range) {
    return range.first <= range.last ? range.last + 1 - range.first : 0;
  }

  /// Extends a range by another, unless there is a gap between them.
  DESCENT_INLINE static bool join(Range& range, Range other) {
    const Range both{(std::min)(range.first, other.first), (std::max)(range.last, other.last)};
    if (length_of(both) > length_of(range) + length_of(other)) return false;
    range = both;
    return true;
  }

  /// Moves the variables' adjoints to two adjacent rows, and leaves zeros. Returns their sums.
  DESCENT_INLINE static Pair take_rows(Pair* adjoints, const int* columns, T* values, int upper,
                                       int lower) {
    Pair sum = Pair::Zero();
    int same = 0;
    for (; same < (std::min)(upper, lower) && columns[same] == columns[upper + same]; ++same) {
      Pair& entries = adjoints[columns[same]];
      sum += entries;
      values[same] = entries[0];
      values[upper + same] = entries[1];
      entries.setZero();
    }
    for (int p = same; p < upper; ++p) values[p] = adjoints[columns[p]][0];
    for (int p = upper + same; p < upper + lower; ++p) values[p] = adjoints[columns[p]][1];
    const auto clear = [&](int begin, int end) DESCENT_INLINE_LAMBDA {
      for (int p = begin; p < end; ++p) {
        sum += adjoints[columns[p]];
        adjoints[columns[p]].setZero();
      }
    };
    clear(same, upper);
    clear(upper + same, upper + lower);
    return sum;
  }

  /// Each step is one to one, so no single change goes unseen.
  DESCENT_INLINE static std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
    constexpr std::uint64_t odd = 0x9E3779B97F4A7C15;
    constexpr int turn = 29;
    return (std::rotl(hash, turn) ^ word) * odd;
  }

  /// Mixes in words of 8 bytes, in four chains so that no product waits for the one before.
  static std::uint64_t mix_words(std::uint64_t hash, const void* first, std::size_t stride,
                                 std::size_t count) {
    const auto word = [=](std::size_t i) DESCENT_INLINE_LAMBDA {
      std::uint64_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(first) + (i * stride), sizeof bits);
      return bits;
    };
    std::uint64_t second = 0;
    std::uint64_t third = 0;
    std::uint64_t fourth = 0;
    std::size_t i = 0;
    for (; i + 4 <= count; i += 4) {
      hash = mix(hash, word(i));
      second = mix(second, word(i + 1));
      third = mix(third, word(i + 2));
      fourth = mix(fourth, word(i + 3));
    }
    for (; i < count; ++i) hash = mix(hash, word(i));
    return mix(mix(mix(mix(hash, count), second), third), fourth);
  }

  static std::uint64_t mix_integers(std::uint64_t hash, const int* begin, const int* end) {
    const auto count = static_cast<std::size_t>(end - begin);
    hash = mix_words(hash, begin, 2 * sizeof(int), count / 2);
    return count % 2 == 0 ? hash : mix(hash, static_cast<std::uint64_t>(end[-1]));
  }

  static std::uint64_t hash_of(const TapePart<T>& part, const Jacobian& jacobian) {
    const int* const starts = jacobian.outerIndexPtr();
    const int* const columns = jacobian.innerIndexPtr();
    std::uint64_t hash = mix_integers(0, starts + part.first_row, starts + part.end_row + 1);
    hash = mix_integers(hash, columns + starts[part.first_row], columns + starts[part.end_row]);
    if (part.begin == part.end) return hash;
    return mix_words(hash, &part.nodes[part.begin].left, sizeof(Node<T>), part.end - part.begin);
  }

  List<std::uint64_t> hashes_;
  NodeIndex longest_ = 1;  // of the ranges
  List<Pair> adjoints_;    // 0 between sweeps
};

}  // namespace descent::detail::ad
