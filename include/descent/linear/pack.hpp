#pragma once

#include <array>
#include <concepts>

#include "descent/support/compiler.hpp"
#include "descent/support/platform.hpp"
#include "descent/support/real.hpp"

namespace descent::detail {

/// The primitives of one instruction set. They work in place and by reference, because the way a
/// register is passed by value depends on the instruction set of each function.
template <class L>
concept Lanes = Real<typename L::Scalar> && requires(typename L::Register r) {
  { L::width } -> std::convertible_to<Index>;
  L::add(r, r);
  L::root(r);
};

/// As many numbers as fit a register, with the arithmetic of one. Every operation is rounded
/// correctly and none is fused, so all instruction sets give the same bits.
template <Lanes L>
class Pack {
 public:
  using Scalar = typename L::Scalar;
  static constexpr Index width = L::width;
  /// Whether one instruction loads or stores some of the lanes.
  static constexpr bool has_masks = requires { &L::load_rest; };

  /// A comparison, for `select`.
  struct Less {
    const Pack& smaller;
    const Pack& larger;
  };

  DESCENT_ALWAYS_INLINE Pack() : Pack(0) {}
  template <Number N>
  DESCENT_ALWAYS_INLINE Pack(N number) {
    L::fill(lanes_, static_cast<Scalar>(number));
  }
#ifdef DESCENT_X86_DISPATCH
  // A copy that is not trivial makes every function pass a Pack through memory, whatever its
  // instruction set. Inlining removes the cost.
  DESCENT_ALWAYS_INLINE Pack(const Pack& other)
      : lanes_(other.lanes_) {}  // NOLINT(*-equals-default)
  DESCENT_ALWAYS_INLINE Pack& operator=(const Pack& other) = default;
  ~Pack() = default;
#endif

  /// Reads `count` numbers, at most `width`. The other lanes are 0.
  DESCENT_ALWAYS_INLINE static Pack load(const Scalar* from, Index count = width) {
    Pack pack;
    count == width ? L::load(pack.lanes_, from) : L::load_first(pack.lanes_, from, count);
    return pack;
  }
  DESCENT_ALWAYS_INLINE void store(Scalar* to, Index count = width) const {
    count == width ? L::store(lanes_, to) : L::store_first(lanes_, to, count);
  }

  /// The lanes from `first` on are read from, or written to, the start of an array. It takes masks.
  DESCENT_INLINE void load_rest(const Scalar* from, Index first) {
    L::load_rest(lanes_, from, first);
  }
  DESCENT_INLINE void store_rest(Scalar* to, Index first) const {
    L::store_rest(lanes_, to, first);
  }

  /// Calls a rule's lambda, inlined and compiled for this instruction set. Called directly it may
  /// not be, and each of its operations is then a call. A single number needs no instruction set,
  /// and in a large file GCC would stop inlining the function between.
  template <class Function, class... Packs>
  DESCENT_ALWAYS_INLINE static auto call(const Function& function, Packs&&... packs) {
    if constexpr (width == 1 && !small_code) {
      return function(packs...);
    } else {
      return L::call(function, packs...);
    }
  }

  /// Combines the upper half of the lanes into the lower, with `combine(lower, upper)`, until one
  /// number is left.
  [[nodiscard]] DESCENT_ALWAYS_INLINE Scalar fold(const auto& combine) const {
    std::array<Scalar, std::size_t{width}> numbers{};
    store(numbers.data());
    DESCENT_UNROLL
    for (std::size_t half = numbers.size() / 2; half > 0; half /= 2) {
      DESCENT_UNROLL
      for (std::size_t k = 0; k < half; ++k) combine(numbers[k], numbers[k + half]);
    }
    return numbers[0];
  }

  /// For absolute values, as in `larger`.
  [[nodiscard]] DESCENT_ALWAYS_INLINE Scalar largest_lane() const {
    Scalar largest = 0;
    L::largest_lane(lanes_, largest);
    return largest;
  }

  DESCENT_ALWAYS_INLINE Pack& operator+=(const Pack& b) { return L::add(lanes_, b.lanes_), *this; }
  DESCENT_ALWAYS_INLINE Pack& operator-=(const Pack& b) {
    return L::subtract(lanes_, b.lanes_), *this;
  }
  DESCENT_ALWAYS_INLINE Pack& operator*=(const Pack& b) {
    return L::multiply(lanes_, b.lanes_), *this;
  }
  DESCENT_ALWAYS_INLINE Pack& operator/=(const Pack& b) {
    return L::divide(lanes_, b.lanes_), *this;
  }

  DESCENT_ALWAYS_INLINE friend Pack operator+(Pack a, const Pack& b) { return a += b; }
  DESCENT_ALWAYS_INLINE friend Pack operator-(Pack a, const Pack& b) { return a -= b; }
  DESCENT_ALWAYS_INLINE friend Pack operator*(Pack a, const Pack& b) { return a *= b; }
  DESCENT_ALWAYS_INLINE friend Pack operator/(Pack a, const Pack& b) { return a /= b; }
  DESCENT_ALWAYS_INLINE friend Pack operator-(const Pack& a) { return 0 - a; }
  DESCENT_ALWAYS_INLINE friend Less operator<(const Pack& a, const Pack& b) { return {a, b}; }
  DESCENT_ALWAYS_INLINE friend Less operator>(const Pack& a, const Pack& b) { return {b, a}; }

  DESCENT_ALWAYS_INLINE friend Pack sqrt(Pack a) { return L::root(a.lanes_), a; }
  DESCENT_ALWAYS_INLINE friend Pack abs(Pack a) { return L::magnitude(a.lanes_), a; }
  DESCENT_ALWAYS_INLINE friend Pack minimum(Pack a, const Pack& b) {
    return L::minimum(a.lanes_, b.lanes_), a;
  }
  DESCENT_ALWAYS_INLINE friend Pack maximum(Pack a, const Pack& b) {
    return L::maximum(a.lanes_, b.lanes_), a;
  }
  /// The larger of two absolute values, where NaN counts as the largest.
  DESCENT_ALWAYS_INLINE friend Pack larger(Pack a, const Pack& b) {
    return L::larger(a.lanes_, b.lanes_), a;
  }
  DESCENT_ALWAYS_INLINE friend Pack clamp(const Pack& a, const Pack& low, const Pack& high) {
    return minimum(maximum(a, low), high);
  }
  /// `test ? then : otherwise`, lane by lane.
  DESCENT_ALWAYS_INLINE friend Pack select(const Less& test, const Pack& then, Pack otherwise) {
    L::take_if_less(otherwise.lanes_, then.lanes_, test.smaller.lanes_, test.larger.lanes_);
    return otherwise;
  }
  DESCENT_ALWAYS_INLINE friend Pack sign(const Pack& a) {
    return select(a > 0, 1, select(a < 0, -1, 0));
  }

 private:
  alignas(L::alignment) typename L::Register lanes_;
};

}  // namespace descent::detail
