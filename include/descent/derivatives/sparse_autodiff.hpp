#pragma once

#include <Eigen/SparseCore>
#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/derivatives/autodiff/modes.hpp"
#include "descent/derivatives/tape_jacobian.hpp"
#include "descent/derivatives/wrapper.hpp"
#include "descent/support/per_thread.hpp"

namespace descent {
namespace detail::ad {

/// What a sparse Jacobian keeps between calls.
template <Parameter V>
class SparseMode {
  using T = ScalarOf<V>;

 public:
  using Variables = WithScalar<V, Reverse<V>>;

  template <class F, class R, class Jacobian>
  void linearize(F& f, const V& x, R& r, Jacobian& jacobian) {
    if (tape_.is_recording()) return SparseMode().linearize(f, x, r, jacobian);  // f calls itself
    if constexpr (std::same_as<Jacobian, Rows>) {
      while (!record(f, x, r, jacobian)) continue;
    } else {
      linearize(f, x, r, by_rows_);
      jacobian = by_rows_;
    }
  }

 private:
  using Rows = Eigen::SparseMatrix<T, Eigen::RowMajor>;

  /// Returns false if it must be done again.
  template <class F, class R>
  bool record(F& f, const V& x, R& r, Rows& jacobian) {
    const Stamp stamp = new_stamp();
    const auto size = static_cast<std::size_t>(size_of(x));
    Reverse<V>* const entries = entries_like(variables_, x);
    for (std::size_t i = 0; i < size; ++i)
      entries[i] = {data_of(x)[i], TapeLink<T>::to(i + 1, stamp)};
    tape_.records_matrices = false;
    const typename Tape<T>::Recording recording(tape_, size, stamp);
    reader_.start(jacobian);
    // An expression is evaluated here, while the tape records.
    const auto& returned = f(std::as_const(variables_));
    const auto& result = returned.eval();
    resize(r, checked_shape<R>(result, "the residuals"));
    return reader_.finish({result.data(), static_cast<std::size_t>(r.size())}, r.data());
  }

  Tape<T> tape_;
  Variables variables_;
  TapeJacobian<T> reader_;
  Rows by_rows_;  // for a caller that wants another type
};

}  // namespace detail::ad

/// A vector function whose sparse Jacobian comes from automatic differentiation.
template <std::move_constructible Value>
class SparseAutoDiff : public detail::ValueWrapper<Value> {
 public:
  using detail::ValueWrapper<Value>::ValueWrapper;

  /// The type that it fills without a copy.
  template <Real T>
  using SparseJacobian = Eigen::SparseMatrix<T, Eigen::RowMajor>;

  /// Sizes and fills both results. The Jacobian has an entry wherever this call has computed a
  /// result from a variable, even if the derivative is 0.
  template <Parameter V, Parameter R, int Order, class StorageIndex>
    requires std::invocable<Value&, const typename detail::ad::SparseMode<V>::Variables&>
  void operator()(const V& x, R& r,
                  Eigen::SparseMatrix<ScalarOf<V>, Order, StorageIndex>& jacobian) const {
    using Mode = detail::ad::SparseMode<V>;
    using Result =
        std::remove_cvref_t<std::invoke_result_t<Value&, const typename Mode::Variables&>>;
    constexpr bool is_generic = requires {
      requires DenseExpression<Result> &&
                   std::same_as<typename Result::Scalar, detail::ad::Reverse<V>>;
    };
    static_assert(is_generic,
                  "descent: the functor of sparse_autodiff must be generic in its scalar type, and "
                  "return an Eigen vector or array of that type");
    if constexpr (is_generic) tapes_.get<Mode>().linearize(this->functor(), x, r, jacobian);
  }

 private:
  detail::PerThread tapes_;
};

/// Residuals for `least_squares`, from the same functor as for `autodiff`. Each Jacobian has the
/// pattern of its own call, so branches may change that.
template <std::move_constructible Value>
SparseAutoDiff<Value> sparse_autodiff(Value value) {
  return SparseAutoDiff<Value>(std::move(value));
}

}  // namespace descent
