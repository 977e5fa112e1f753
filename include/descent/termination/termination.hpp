#pragma once

#include <algorithm>

#include "descent/termination/stopping_test.hpp"

namespace descent::detail {

/// Remembers where a run started, and tests its points. Up to 24 variables it needs no heap.
template <Real T, Index Size>
class Termination {
 public:
  Termination(const T* start, Index size, Wide<T> value) : start_(size, 1), start_value_(value) {
    std::copy_n(start, size, start_[0]);
  }

  [[nodiscard]] const T* start() const { return start_[0]; }
  [[nodiscard]] Wide<T> start_value() const { return start_value_; }

  /// `info(i)` is called for each variable before the first evaluation.
  Assessment<T> test(const Evaluator<T>& f, const PointView<T>& point, const RunState<T>& state,
                     FunctionRef<VariableInfo<T>(Index)> info) {
    storage_.resize(f.size * LocalModel<T>::vectors, 1);
    return StoppingTest<T>(f, point, start_[0], storage_[0])
        .template run<(Size < 0 || Size > size_inside)>(start_value_, state, info);
  }

 private:
  static constexpr Index size_inside = DenseHessian<T>::size_inside;

  Table<T, Size, 1> start_;
  Table<T, (Size < 0 || Size > size_inside ? size_inside : Size) * LocalModel<T>::vectors, 1>
      storage_;
  Wide<T> start_value_;
};

}  // namespace descent::detail
