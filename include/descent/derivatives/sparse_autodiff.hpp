#pragma once

#include <Eigen/SparseCore>
#include <concepts>
#include <type_traits>
#include <utility>

#include "descent/derivatives/autodiff/modes.hpp"
#include "descent/derivatives/tape_rows.hpp"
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

  template <class F, class R>
  void linearize(F& f, const V& x, R& r, Eigen::SparseMatrix<T, Eigen::RowMajor>& jacobian) {
    if (tape_.is_recording()) return SparseMode().linearize(f, x, r, jacobian);  // f calls itself
    const Stamp stamp = new_stamp();
    const auto size = static_cast<std::size_t>(size_of(x));
    Reverse<V>* const entries = entries_like(variables_, x);
    for (std::size_t i = 0; i < size; ++i)
      entries[i] = {data_of(x)[i], TapeLink<T>::to(i + 1, stamp)};
    tape_.records_matrices = false;
    const typename Tape<T>::Recording recording(tape_, size, stamp);
    // An expression is evaluated here, while the tape records.
    const auto& returned = f(std::as_const(variables_));
    const auto& result = returned.eval();
    resize(r, checked_shape<R>(result, "the residuals"));
    const Reverse<V>* const outputs = result.data();
    Stamp stamps = 0;
    for (Index i = 0; i < r.size(); ++i) {
      r.data()[i] = outputs[i].value();
      stamps |= outputs[i].derivative().stamp();
    }
    require_own(stamps, stamp);
    rows_.find({cursor<T>().nodes, static_cast<NodeIndex>(size),
                static_cast<NodeIndex>(cursor<T>().size), outputs, r.size()},
               jacobian);
  }

  Eigen::SparseMatrix<T, Eigen::RowMajor> by_rows;  ///< for a caller that wants another type

 private:
  Tape<T> tape_;
  Variables variables_;
  TapeRows<T> rows_;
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
    if constexpr (!is_generic) {
      return;
    } else if constexpr (std::same_as<decltype(jacobian), SparseJacobian<ScalarOf<V>>&>) {
      tapes_.get<Mode>().linearize(this->functor(), x, r, jacobian);
    } else {
      auto& by_rows = tapes_.get<Mode>().by_rows;
      (*this)(x, r, by_rows);
      jacobian = by_rows;
    }
  }

 private:
  detail::PerThread tapes_;
};

/// Residuals for `least_squares`, from the same functor as for `autodiff`. A Jacobian calls it
/// once, and finds its pattern anew, so branches may change that.
template <std::move_constructible Value>
SparseAutoDiff<Value> sparse_autodiff(Value value) {
  return SparseAutoDiff<Value>(std::move(value));
}

}  // namespace descent
