#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "descent/derivatives/autodiff/chain_rule.hpp"
#include "descent/derivatives/autodiff/stamp.hpp"
#include "descent/linear/passes.hpp"
#include "descent/support/errors.hpp"

namespace descent::detail::ad {

/// A place on the tape. Constants refer to node 0, and the variables follow it.
using NodeIndex = std::uint32_t;

/// The differential of a node is left_partial d(left) + right_partial d(right).
template <Real T>
struct Node {
  T left_partial;
  T right_partial;
  NodeIndex left;
  NodeIndex right;
};

#pragma pack(push, 4)  // an active float then takes 16 bytes, not 24

/// Reverse mode: the differential of a number is `scale` times that of a node. So a function of one
/// number only changes the scale, and a node is needed only where two different ones meet.
template <Real T>
struct TapeLink {
  using Scalar = T;
  static constexpr bool is_taped = true;
  static constexpr unsigned node_bits = 32;
  static constexpr std::uint64_t stamp_mask = ~std::uint64_t{0} << node_bits;
  static constexpr std::uint64_t singular_mask = std::uint64_t{singular_flag} << node_bits;

  T scale = 0;
  std::uint64_t key = 0;  ///< the stamp and the node, which travel in one register

  /// The node itself.
  DESCENT_INLINE static TapeLink to(std::size_t node, Stamp stamp) {
    return {1, (std::uint64_t{stamp} << node_bits) | node};
  }

  [[nodiscard]] DESCENT_INLINE NodeIndex node() const { return static_cast<NodeIndex>(key); }
  [[nodiscard]] DESCENT_INLINE Stamp stamp() const { return static_cast<Stamp>(key >> node_bits); }
  [[nodiscard]] bool is_zero() const { return is_plain_zero(scale); }
  [[nodiscard]] DESCENT_INLINE bool is_singular() const { return (key & singular_mask) != 0; }
  bool operator==(const TapeLink&) const = default;

  [[nodiscard]] DESCENT_INLINE TapeLink times(T partial, bool /*regular*/) const {
    return {chain(partial, scale), key};
  }
  [[nodiscard]] DESCENT_INLINE TapeLink times_infinite_slope(T partial, Slope slope) const {
    return slope == Slope::overflow ? times(partial, false) : as_singular(times(partial, false));
  }
  /// The infinite slope may lie in any node under this one, so all that it depends on gets NaN.
  [[nodiscard]] DESCENT_INLINE TapeLink times_zero_slope(bool /*at_infinity*/) const {
    return times(is_singular() ? static_cast<T>(not_a_number()) : 0, false);
  }
  DESCENT_INLINE TapeLink operator-() const { return {-scale, key}; }
  DESCENT_INLINE TapeLink operator-(const TapeLink& other) const { return *this + -other; }
  DESCENT_INLINE TapeLink operator+(const TapeLink& other) const;
};

#pragma pack(pop)

template <Real T>
class Tape;

/// Where this thread records. It has no room while nothing is being recorded.
template <Real T>
struct DESCENT_PROGRAM_WIDE Cursor {
  Node<T>* nodes = nullptr;
  std::size_t size = 0;
  std::size_t capacity = 0;
  Tape<T>* tape = nullptr;
  std::uint64_t stamp_key = 0;  ///< the key of node 0 in the call that is being recorded

  [[nodiscard]] DESCENT_INLINE TapeLink<T> link(std::size_t node) const {
    return {1, stamp_key | node};
  }

  /// Whether a key is from the call that is being recorded.
  [[nodiscard]] bool records(std::uint64_t key) const {
    return tape != nullptr &&
           (key & TapeLink<T>::stamp_mask & ~TapeLink<T>::singular_mask) == stamp_key;
  }

  /// Records a + b, for which there must be room.
  DESCENT_INLINE TapeLink<T> append(TapeLink<T> a, TapeLink<T> b, std::uint64_t stamps) {
    const std::size_t index = size++;
    nodes[index] = {a.scale, b.scale, a.node(), b.node()};
    return {1, stamps | index};
  }

  /// A member, since GCC's -fvisibility-inlines-hidden would hide a free function template.
  DESCENT_INLINE static Cursor& of_this_thread() {
    static DESCENT_THREAD_LOCAL Cursor current;
    return current;
  }
};

template <Real T>
DESCENT_INLINE Cursor<T>& cursor() {
  return Cursor<T>::of_this_thread();
}

/// Operations on whole matrices. Each has a range of nodes for its results, which hold no partials.
template <Real T>
class MatrixOperations {
 public:
  struct Results {
    std::size_t begin;
    std::size_t end;
  };
  std::vector<Results> results;

  virtual ~MatrixOperations() = default;
  virtual void clear() = 0;
  /// Passes the adjoints of an operation's results to its operands.
  virtual void propagate(std::size_t operation, T* adjoints, bool guarded) = 0;
};

/// Takes over a recording, and gives its cursor memory that holds only the latest nodes.
template <Real T>
class TapeWindow {
 public:
  virtual ~TapeWindow() = default;
  /// Makes room for at least one node.
  virtual void slide(Cursor<T>& at) = 0;
  /// Reports that the function has asked for all its nodes so far.
  virtual void miss() = 0;
};

/// Passes the adjoints of a range of nodes to their operands. If `Guarded`, 0 × ∞ is 0.
template <Real T, bool Guarded = false>
void sweep_nodes(const Node<T>* nodes, T* adjoints, std::size_t begin, std::size_t end) {
  const auto times = [](T partial, T adjoint) {
    return Guarded ? chain(partial, adjoint) : partial * adjoint;
  };
  // Most nodes use the one before them. That adjoint is kept in a register.
  T carried = 0;
  for (std::size_t i = end; i-- > begin;) {
    const Node<T>& node = nodes[i];
    const T adjoint = std::exchange(adjoints[i], T{0}) + carried;
    const T to_left = times(node.left_partial, adjoint);
    const T to_right = times(node.right_partial, adjoint);
    if (node.left == i - 1) {
      carried = to_left;
      adjoints[node.right] += to_right;
    } else if (node.right == i - 1) {
      carried = to_right;
      adjoints[node.left] += to_left;
    } else {
      carried = 0;
      adjoints[node.left] += to_left;
      adjoints[node.right] += to_right;
    }
  }
  adjoints[begin - 1] += carried;
}

/// Moves adjoints to the gradient, and leaves zeros. False if one is not finite.
template <Real T>
bool take_gradient(T* adjoints, T* gradient, Index count) {
  const auto take = [&]<class P>() DESCENT_INLINE_LAMBDA {
    P largest = 0;
    for_each_pack<P>(gradient, count, [&](const At<P>& at) DESCENT_INLINE_LAMBDA {
      const P adjoint = at(adjoints);
      at.set(gradient, adjoint);
      at.set(adjoints, 0);
      largest = larger(largest, abs(adjoint));
    });
    return largest.largest_lane();
  };
  return is_finite(count <= few_entries ? dispatch<T, Extent::few>(take) : dispatch<T>(take));
}

enum class Sweep : std::uint8_t {
  ok,
  not_finite,
  unrecorded,  ///< in a guarded sweep: the result depends on a sum that found no recording
};

/// The operations of one evaluation. Its memory is kept for the next.
template <Real T>
class Tape {
 public:
  /// Directs this thread's operations to a tape for as long as it lives. Recordings may nest.
  class Recording {
   public:
    Recording(Tape& tape, std::size_t count, Stamp stamp) : tape_(&tape), outer_(cursor<T>()) {
      tape.first_operation_ = count + 1;
      tape.reserve(tape.first_operation_);
      if (tape.matrices) tape.matrices->clear();
      tape.recording_ = true;
      tape.window = nullptr;
      tape.operand_stamps_ = 0;
      tape.nodes_examined_ = tape.first_operation_;
      tape.operations_examined_ = 0;
      cursor<T>() = {tape.nodes_.get(), tape.first_operation_, tape.capacity_, &tape,
                     TapeLink<T>::to(0, stamp).key};
    }
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording() {
      tape_->size_ = cursor<T>().size;
      tape_->recording_ = false;
      cursor<T>() = outer_;
    }

   private:
    Tape* tape_;
    Cursor<T> outer_;
  };

  /// The array that the functor gets, and x. A product reads a block of it from x, with no copy.
  struct Variables {
    const void* entries = nullptr;
    const T* values = nullptr;
    std::size_t count = 0;
  };

  Variables variables;
  std::unique_ptr<MatrixOperations<T>> matrices;
  bool records_matrices = true;     ///< or else each node has partials, as a sparse Jacobian needs
  TapeWindow<T>* window = nullptr;  ///< of this recording, which then has no matrix operations

  [[nodiscard]] bool is_recording() const { return recording_; }

  /// A matrix operation reports the stamps of its operands, joined by bitwise or. If one is from
  /// another call, the gradient throws before the sweep could follow its link.
  void add_operand_stamps(Stamp stamps) { operand_stamps_ |= stamps; }
  [[nodiscard]] Stamp operand_stamps() const { return operand_stamps_; }

  /// Makes room at the cursor of this thread, which must be recording.
  DESCENT_COLD static void make_room(std::size_t count) {
    Cursor<T>& at = cursor<T>();
    if (at.tape->window != nullptr) return at.tape->window->slide(at);
    at.tape->reserve(at.size + count);
    at.nodes = at.tape->nodes_.get();
    at.capacity = at.tape->capacity_;
  }

  /// Whether a node depends on a variable through partials that are not zero, as the results of
  /// matrix operations are taken to. It zeroes each partial by a node that does not, once in a
  /// call.
  bool varies(NodeIndex node) {
    if (window != nullptr) return window->miss(), true;
    Node<T>* const nodes = nodes_.get();
    const auto has_partial = [&](std::size_t k) {
      return k < first_operation_ || !is_plain_zero(nodes[k].left_partial) ||
             !is_plain_zero(nodes[k].right_partial);
    };
    const std::size_t operations = matrices ? matrices->results.size() : 0;
    for (std::size_t& i = nodes_examined_; i <= node; ++i) {
      std::size_t& k = operations_examined_;
      while (k < operations && matrices->results[k].end <= i) ++k;
      if (k < operations && matrices->results[k].begin <= i) nodes[i] = {1, 0, 0, 0};
      if (!has_partial(nodes[i].left)) nodes[i].left_partial = 0;
      if (!has_partial(nodes[i].right)) nodes[i].right_partial = 0;
    }
    return has_partial(node);
  }

  /// Writes the adjoints of the variables, given that of one node. If `guarded`, 0 × ∞ is 0.
  DESCENT_NOINLINE Sweep sweep(NodeIndex output, T seed, T* gradient, bool guarded) {
    // The first variable starts a cache line, for the products that add to a block of them.
    T* const adjoints =
        adjoints_.resize(static_cast<Index>(capacity_) + line_size<T>) + line_size<T> - 1;
    const auto sweep_range = guarded ? sweep_nodes<T, true> : sweep_nodes<T, false>;
    const std::size_t zeroed = std::exchange(zeroed_, 0);
    if (zeroed < size_) std::fill(adjoints + zeroed, adjoints + size_, T{0});
    adjoints[output] = seed;
    std::size_t end = size_;
    for (std::size_t k = matrices ? matrices->results.size() : 0; k-- > 0;) {
      const auto results = matrices->results[k];
      sweep_range(nodes_.get(), adjoints, results.end, end);
      matrices->propagate(k, adjoints, guarded);
      std::fill(adjoints + results.begin, adjoints + results.end, T{0});
      end = results.begin;
    }
    sweep_range(nodes_.get(), adjoints, first_operation_, end);
    const bool finite =
        take_gradient(adjoints + 1, gradient, static_cast<Index>(first_operation_ - 1));
    zeroed_ = (std::max)(zeroed, size_);
    if (is_nan(std::exchange(adjoints[0], T{0}))) return Sweep::unrecorded;
    return finite ? Sweep::ok : Sweep::not_finite;
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  void reserve(std::size_t count) {
    constexpr std::size_t most = (std::min<std::size_t>)(UINT32_MAX, SIZE_MAX / sizeof(Node<T>));
    if (count <= capacity_) return;
    if (count > most) reject({"autodiff cannot record more than ", most, " operations in a call"});
    const std::size_t capacity = std::clamp(2 * capacity_, count, most);
    // Unlike a vector, realloc touches no spare page and can move a large block without copying it.
    Node<T>* const old = nodes_.release();
    auto* const moved = static_cast<Node<T>*>(std::realloc(old, capacity * sizeof(Node<T>)));
    nodes_.reset(moved != nullptr ? moved : old);
    if (moved == nullptr) raise(std::bad_alloc());
    zeroed_ = 0;
    capacity_ = capacity;
  }

  std::unique_ptr<Node<T>, Free> nodes_;
  Buffer<T, 0> adjoints_;
  std::size_t nodes_examined_ = 0;  ///< by `varies`
  std::size_t operations_examined_ = 0;
  std::size_t first_operation_ = 0;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
  std::size_t zeroed_ = 0;  ///< how many adjoints the last sweep left at zero, which saves a pass
  Stamp operand_stamps_ = 0;
  bool recording_ = false;
};

template <Real T>
DESCENT_COLD TapeLink<T> as_singular(TapeLink<T> link) {
  const Cursor<T>& at = cursor<T>();
  if (link.is_zero() || (at.records(link.key) && !at.tape->varies(link.node())))
    return {0, link.key};
  return {link.scale, link.key | TapeLink<T>::singular_mask};
}

template <Real T>
DESCENT_INLINE TapeLink<T> TapeLink<T>::operator+(const TapeLink& other) const {
  if (key == other.key) return {scale + other.scale, key};
  if (key == 0) return other;  // a sum that starts from a constant
  Cursor<T>& at = cursor<T>();
  const std::uint64_t stamps = (key | other.key) & stamp_mask;
  if (stamps != at.stamp_key || at.size == at.capacity) [[unlikely]] {
    return add_links(*this, other);  // in shared_recording.hpp
  }
  return at.append(*this, other, stamps);
}

}  // namespace descent::detail::ad
