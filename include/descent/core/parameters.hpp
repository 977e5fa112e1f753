#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include "descent/linear/dispatch.hpp"
#include "descent/support/allocator.hpp"
#include "descent/support/errors.hpp"
#include "descent/support/real.hpp"

// The types that can be optimized, and one way to handle them all.

namespace descent {

/// A vector, matrix or array, or any expression or view of one.
template <class E>
concept DenseExpression = std::derived_from<E, Eigen::DenseBase<E>> ||
                          requires(const E& e) { e.derived().eval().data(); };

template <class E>
concept SparseExpression = std::same_as<typename E::StorageKind, Eigen::Sparse>;

/// A plain Eigen vector or matrix of real numbers, or one real number.
template <class V>
concept Parameter =
    Real<V> || (std::derived_from<V, Eigen::PlainObjectBase<V>> && Real<typename V::Scalar>);

namespace detail {

template <Parameter V>
using MatrixOf = std::conditional_t<Real<V>, Eigen::Matrix<V, 1, 1>, V>;

}  // namespace detail

template <Parameter V>
using ScalarOf = typename detail::MatrixOf<V>::Scalar;

/// The type of x that an optimizer works on.
template <class O>
using ParametersOf = typename std::remove_cvref_t<O>::Parameters;

namespace detail {

/// The number of entries if the type fixes it, else Eigen::Dynamic.
template <Parameter V>
inline constexpr int fixed_size = MatrixOf<V>::SizeAtCompileTime;

template <Parameter V>
inline constexpr Extent extent_of = extent_for(fixed_size<V>);

template <Parameter V>
inline constexpr bool is_vector = MatrixOf<V>::IsVectorAtCompileTime;

template <Parameter V>
inline constexpr bool is_row_major = MatrixOf<V>::IsRowMajor;

/// Something that has the scalar type of V and could have its shape.
template <class E, class V>
concept Like =
    (Number<E> && Real<V>) || (DenseExpression<E> && std::same_as<typename E::Scalar, ScalarOf<V>>);

/// A std::vector or the like, which is a common mistake for an Eigen vector.
template <class E>
concept Container = !DenseExpression<E> && requires(const E& e) { std::data(e); };

template <class... Arguments>
constexpr bool is_in_eigen() {
  static_assert(!(Container<Arguments> || ...),
                "descent: view a std::vector or an array as Eigen::Map<V>(v.data(), v.size())");
  return !(Container<Arguments> || ...);
}

template <class V>
  requires Parameter<std::remove_const_t<V>>
auto* data_of(V& v) {
  if constexpr (Real<V>) {
    return &v;
  } else {
    return v.data();
  }
}

template <Parameter V>
Index size_of(const V& v) {
  if constexpr (Real<V>) {
    return 1;
  } else {
    return v.size();
  }
}

/// The entries of a parameter as a one-dimensional array, in storage order.
template <class V, Parameter Plain = std::remove_const_t<V>>
auto flat(V& v) {
  using Array = Eigen::Array<ScalarOf<Plain>, fixed_size<Plain>, 1>;
  using Mapped = std::conditional_t<std::is_const_v<V>, const Array, Array>;
  return Eigen::Map<Mapped>(data_of(v), static_cast<Eigen::Index>(size_of(v)));
}

/// Zeros if the type fixes the size, else empty.
template <Parameter V>
V blank() {
  V v{};
  std::fill_n(data_of(v), size_of(v), ScalarOf<V>{0});
  return v;
}

struct Shape {
  Index rows = 0;
  Index cols = 0;

  [[nodiscard]] Index size() const { return rows * cols; }
  /// Writes it, as a Phrase.
  void operator()(TextSink out) const {
    write_to(out, {cols == 1 ? "size " : "shape ", rows});
    if (cols != 1) write_to(out, {" x ", cols});
  }
  [[nodiscard]] std::string str() const { return join({*this}); }
  bool operator==(const Shape&) const = default;
};

[[noreturn]] DESCENT_COLD inline void reject_shape(std::string_view what, Shape got, Shape wanted,
                                                   std::string_view source) {
  reject({what, " has ", got, ", but must have ", wanted, ", like ", source});
}

/// The shape of `e` as an Eigen type M. A vector may lie either way, and counts as a column.
template <DenseExpression M, class E>
Shape shape_of(const E& e) {
  if constexpr (Number<E>) {
    return {1, 1};
  } else if (M::IsVectorAtCompileTime && (e.rows() == 1 || e.rows() == 0 || e.cols() == 0)) {
    return {Index{e.rows()} * e.cols(), 1};
  } else {
    return {e.rows(), e.cols()};
  }
}

/// The shape closest to `shape` that an M can have.
template <DenseExpression M>
Shape nearest_shape_of(Shape shape) {
  const auto fit = [](Index extent, Index fixed, Index most) {
    if (fixed != Eigen::Dynamic) return fixed;
    return most != Eigen::Dynamic && extent > most ? most : extent;
  };
  if (M::IsVectorAtCompileTime) {
    return {fit(shape.size(), M::SizeAtCompileTime, M::MaxSizeAtCompileTime), 1};
  }
  return {fit(shape.rows, M::RowsAtCompileTime, M::MaxRowsAtCompileTime),
          fit(shape.cols, M::ColsAtCompileTime, M::MaxColsAtCompileTime)};
}

template <Parameter V, class E>
Shape shape_as(const E& e) {
  return shape_of<MatrixOf<V>>(e);
}

/// `shape_as`, refusing a shape that a V cannot have.
template <Parameter V, class E>
Shape checked_shape(const E& e, std::string_view what) {
  const Shape got = shape_as<V>(e);
  const Shape wanted = nearest_shape_of<MatrixOf<V>>(got);
  if (got != wanted) reject_shape(what, got, wanted, "the optimizer's parameter type");
  return got;
}

template <class M>
  requires Real<M> || DenseExpression<M>
void resize([[maybe_unused]] M& m, [[maybe_unused]] Shape shape) {
  if constexpr (!Real<M>) {
    constexpr bool is_row = M::RowsAtCompileTime == 1;
    m.resize(static_cast<Eigen::Index>(is_row ? 1 : shape.rows),
             static_cast<Eigen::Index>(is_row ? shape.size() : shape.cols));
  }
}

/// For an array that a run works on. Small pages take as long to map as several steps, and a sparse
/// update misses the page table as often as the cache.
template <Parameter V>
void resize_on_huge_pages(V& v, Shape shape) {
  resize(v, shape);
  if constexpr (fixed_size<V> == Eigen::Dynamic) {
    prefer_huge_pages(data_of(v), static_cast<std::size_t>(shape.size()) * sizeof(ScalarOf<V>));
  }
}

template <Parameter V>
V copy_on_huge_pages(const V& x) {
  if constexpr (fixed_size<V> == Eigen::Dynamic) {
    V copy;
    resize_on_huge_pages(copy, shape_as<V>(x));
    copy = x;
    return copy;
  } else {
    return x;
  }
}

template <Parameter V, class E>
void require_shape(const E& e, std::string_view what, Shape wanted, std::string_view source = "x") {
  const Shape got = shape_as<V>(e);
  if (got != wanted) reject_shape(what, got, wanted, source);
}

/// `to = from`, for dense expressions of one shape, where vectors may lie differently.
template <Parameter V, class To, DenseExpression From>
void assign(To& to, const From& from) {
  if constexpr (is_vector<V> && !(To::IsVectorAtCompileTime && From::IsVectorAtCompileTime)) {
    to = from.eval().reshaped(to.rows(), to.cols());
  } else {
    to = from;
  }
}

/// Evaluates `e` into `v`, resizing it if need be. `what` names `e` in errors.
template <Parameter V, Like<V> E>
void evaluate_into(V& v, const E& e, std::string_view what) {
  resize(v, checked_shape<V>(e, what));
  if constexpr (Number<E>) {
    v = static_cast<V>(e);
  } else if constexpr (Real<V>) {
    v = e.eval().coeff(0, 0);
  } else {
    assign<V>(v, e);
  }
}

template <Parameter V, Like<V> E>
V evaluated(const E& e, std::string_view what) {
  V v{};
  evaluate_into(v, e, what);
  return v;
}

/// The index of the first NaN or infinity, or -1.
template <Parameter V>
Index first_non_finite(const V& v) {
  for (Index i = 0; i < size_of(v); ++i) {
    if (!is_finite(data_of(v)[i])) return i;
  }
  return -1;
}

/// The start of a run, as a V. Refuses NaN and infinity.
template <Parameter V, Like<V> X>
V checked_start(const X& start) {
  V x{};
  resize_on_huge_pages(x, checked_shape<V>(start, "the start"));
  evaluate_into(x, start, "the start");
  if (const Index bad = first_non_finite(x); bad >= 0) {
    reject({"the start is ", data_of(x)[bad], " at index ", bad, ", but must be finite"});
  }
  return x;
}

}  // namespace detail
}  // namespace descent
