#pragma once

#include <algorithm>
#include <ostream>
#include <string>
#include <vector>

#include "descent/core/result.hpp"
#include "descent/core/square_matrix.hpp"
#include "descent/solvers/least_squares/robust_loss.hpp"

namespace descent {

/// The end of a run of `least_squares`. Its value is the sum of squares, or of the robust losses.
template <Parameter V>
struct FitResult : Result<V> {
  using Flags = Eigen::Array<bool, detail::size_if_small<V>, 1>;

  /// The row and the column of a parameter that has no standard error hold no finite number.
  SquareMatrix<V> covariance = detail::blank<SquareMatrix<V>>();
  V standard_errors = detail::blank<V>();  ///< infinite if undetermined, NaN on a bound, 0 if fixed
  Flags undetermined{};
  Flags at_bound{};
  Index degrees_of_freedom = 0;    ///< the residuals that have weight, less the Jacobian's rank
  Index non_finite_residual = -1;  ///< the first that is NaN or infinite at the start, or its slope
  Index wrong_column = -1;         ///< of the Jacobian, if the residuals contradict it
  // As in the options. With the bounds, they let `profile_interval` refit the same problem.
  RobustLoss loss{};
  Eigen::VectorX<ScalarOf<V>> weights{};
  bool absolute_sigma = false;
  std::vector<std::string> names{};

  /// The rows and columns of the covariance for these parameters.
  [[nodiscard]] Eigen::MatrixX<ScalarOf<V>> covariance_of(const Indices& chosen) const {
    return block_for(chosen, [&](Index j) { return covariance.col(static_cast<Eigen::Index>(j)); });
  }

  /// The verdict, and a table of the estimates with their errors.
  friend std::ostream& operator<<(std::ostream& out, const FitResult& fit) {
    if (fit.non_finite_residual >= 0) {
      return out << "Met NaN or infinity at the start, in residual " << fit.non_finite_residual
                 << (detail::is_finite(fit.value) ? "'s row of the Jacobian" : "")
                 << ". Check that point of the data, and where the model is defined. A weight of 0 "
                    "leaves a point out.";
    }
    if (fit.wrong_column >= 0) {
      return out << "The Jacobian does not match the residuals in column " << fit.wrong_column
                 << ". Correct it, or use descent::autodiff.";
    }
    out << static_cast<const Result<V>&>(fit);
    fit.print_table(out);
    return out;
  }

 protected:
  /// `column(j)` gives a column of the covariance.
  template <class Column>
  [[nodiscard]] Eigen::MatrixX<ScalarOf<V>> block_for(const Indices& chosen,
                                                      const Column& column) const {
    for (const Index j : chosen) {
      if (j < 0 || j >= at_bound.size())
        detail::reject(
            {"covariance_of: index ", j, " is not among the ", at_bound.size(), " parameters"});
    }
    const auto count = static_cast<Eigen::Index>(chosen.size());
    Eigen::MatrixX<ScalarOf<V>> block(count, count);
    for (Eigen::Index k = 0; k < count; ++k) {
      const auto entries = column(chosen.begin()[k]);
      for (Eigen::Index i = 0; i <= k; ++i)
        block(i, k) = block(k, i) = entries[static_cast<Eigen::Index>(chosen.begin()[i])];
    }
    return block;
  }

 private:
  void print_table(std::ostream& out) const {
    std::size_t width = 9;
    for (const std::string& name : names) width = (std::max)(width, name.size());
    const auto start_row = [&](std::string name, const auto& estimate) {
      name.resize(width, ' ');
      out << '\n' << name << ' ';
      out.width(out.precision() + 8);
      out << estimate << ' ';
      out.width(out.precision() + 10);
    };
    start_row("parameter", "estimate");
    out << "standard error";
    std::vector<bool> is_fixed(static_cast<std::size_t>(at_bound.size()));
    for (const Index j : this->fixed) is_fixed[static_cast<std::size_t>(j)] = true;
    for (Eigen::Index j = 0; j < at_bound.size(); ++j) {
      const auto index = static_cast<std::size_t>(j);
      start_row(index < names.size() ? names[index] : detail::join({"x[", j, "]"}),
                detail::data_of(this->x)[j]);
      const ScalarOf<V> error = detail::data_of(standard_errors)[j];
      if (is_fixed[index]) {
        out << "fixed";
      } else if (detail::is_finite(error)) {
        out << error;
      } else {
        out << (at_bound[j] ? "on a bound" : undetermined[j] ? "undetermined" : "unknown");
      }
    }
    out << '\n' << detail::counted(degrees_of_freedom, "degree") << " of freedom.";
    if (degrees_of_freedom == 0 && undetermined.any()) {
      out << " Errors need more residuals than parameters, or absolute_sigma.";
    }
  }
};

}  // namespace descent
