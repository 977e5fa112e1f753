#pragma once

#include <algorithm>
#include <cmath>

#include "descent/linear/factorizations.hpp"
#include "descent/linear/product.hpp"
#include "descent/solvers/constraints/kkt_system.hpp"

namespace descent::detail {

/// Factors a KktSystem whose H is dense and positive semidefinite, or the identity, by two Cholesky
/// factorizations in the variables that are not constant.
///
/// A soft row, whose Dc is large, is eliminated: it adds J'J / Dc to H. That would round H away for
/// a stiff one. It adds only J'J, which keeps the sum M = L L' well conditioned where H is small,
/// and stays as an unknown of the Schur complement S = J M⁻¹ J' + Dc / (1 - Dc).
template <Real W>
class DenseFactor {
 public:
  /// Takes the memory for any system of that size.
  void reserve(Index size, Index rows) {
    variables_.reserve(size);
    places_.reserve(size);
    rows_.reserve(rows);
    soft_rows_.reserve(rows);
    m_.reserve(size * size);
    z_.reserve(size * rows);
    s_.reserve(rows * rows);
    vector_.reserve(size + rows);
  }

  /// A null `hessian` is the identity. Then Dx must be 0, and every row is stiff.
  bool factor(const KktSystem<W>& system, const CompressedRows<W>& jacobian, const W* hessian) {
    size_ = system.diagonal.size() - jacobian.rows();
    has_hessian_ = hessian != nullptr;
    select_unknowns(system);
    const Index count = variables_.size();
    z_.assign(count * rows_.size(), 0);
    const MatrixView<W> z{z_.data(), count, rows_.size()};
    for (Index r = 0; r < rows_.size(); ++r) {
      const W root = std::sqrt(weight(system, r));
      jacobian.for_each(rows_[r], [&](Index j, W value) {
        if (places_[j] >= 0) z(places_[j], r) = root * value;
      });
    }
    if (has_hessian_ && count > 0) {
      m_.resize(count * count);
      for (Index b = 0; b < count; ++b) {
        const W* const column = hessian + (variables_[b] * size_);
        for (Index a = b; a < count; ++a) m()(a, b) = column[variables_[a]];
        m()(b, b) += system.diagonal[variables_[b]] + system.shift;
      }
      if (z.cols > 0) Product{}(z, z.transpose(), m(), ProductUpdate::add, Part::lower);
      if (!factor_cholesky(m(), Product{})) return false;
      if (stiff_ > 0) solve_triangular(m(), Part::lower, z.left(stiff_), Product{});
    }
    return stiff_ == 0 || factor_schur_complement(system);
  }

  void substitute(const KktSystem<W>& system, const CompressedRows<W>& jacobian, W* right) {
    W* const b = right + size_;
    const Index count = variables_.size();
    for (Index r = 0; r < rows_.size() && has_hessian_; ++r) {
      jacobian.add_to(rows_[r], weight(system, r) * b[rows_[r]], right);
    }
    vector_.resize(count + stiff_);
    const MatrixView<W> d{vector_.data(), count, 1};
    const MatrixView<W> y{vector_.data() + count, stiff_, 1};
    for (Index a = 0; a < count; ++a) d(a, 0) = right[variables_[a]];
    for (Index r = 0; r < stiff_; ++r) y(r, 0) = b[rows_[r]];

    const bool has_m = has_hessian_ && count > 0;
    if (has_m) solve_triangular(m(), Part::lower, d, Product{});
    if (stiff_ > 0) {
      if (count > 0) Product{}(z().transpose(), d, y, ProductUpdate::subtract);
      solve_triangular(s(), Part::lower, y, Product{});
      solve_triangular(s().transpose(), Part::upper, y, Product{});
      if (count > 0) Product{}(z(), y, d, ProductUpdate::add);
    }
    if (has_m) solve_triangular(m().transpose(), Part::upper, d, Product{});

    for (Index j = 0; j < size_; ++j) right[j] = places_[j] >= 0 ? d(places_[j], 0) : 0;
    for (Index r = 0; r < rows_.size(); ++r) {
      const Index i = rows_[r];
      b[i] = r < stiff_ ? y(r, 0) / (1 - softness(system, r))
                        : (b[i] - jacobian.dot(i, right)) / softness(system, r);
    }
  }

 private:
  /// Writes whole blocks, so what lies above the diagonal of a factor has no meaning.
  struct Product {
    static constexpr Index largest_unblocked = 12;
    void operator()(const ConstView<W>& a, const ConstView<W>& b, const MatrixView<W>& c,
                    ProductUpdate update, Part /*part*/ = Part::all) const {
      multiply<W>(a, b, c, update);
    }
  };

  [[nodiscard]] MatrixView<W> m() { return {m_.data(), variables_.size(), variables_.size()}; }
  [[nodiscard]] MatrixView<W> z() { return {z_.data(), variables_.size(), stiff_}; }
  [[nodiscard]] MatrixView<W> s() { return {s_.data(), stiff_, stiff_}; }
  [[nodiscard]] W softness(const KktSystem<W>& system, Index r) const {
    return system.diagonal[size_ + rows_[r]];
  }
  [[nodiscard]] W weight(const KktSystem<W>& system, Index r) const {
    return r < stiff_ ? 1 : 1 / softness(system, r);
  }

  void select_unknowns(const KktSystem<W>& system) {
    constexpr W least_softness = 1e-3;  // H then loses three digits at most
    variables_.clear();
    places_.resize(size_);
    for (Index j = 0; j < size_; ++j) {
      places_[j] = system.is_constant(j) ? -1 : variables_.size();
      if (places_[j] >= 0) variables_.push_back(j);
    }
    rows_.clear();
    soft_rows_.clear();
    for (Index k = size_; k < system.diagonal.size(); ++k) {
      if (system.is_constant(k)) continue;
      (system.diagonal[k] < least_softness ? rows_ : soft_rows_).push_back(k - size_);
    }
    stiff_ = rows_.size();
    for (const Index i : soft_rows_) rows_.push_back(i);
  }

  /// Dependent rows make it singular, so its diagonal gets more than the rounding in it.
  bool factor_schur_complement(const KktSystem<W>& system) {
    constexpr W growth = 256;
    W extra = 4096 * epsilon_of<W>;
    while (extra < 1) {
      s_.assign(stiff_ * stiff_, 0);
      if (variables_.size() > 0) Product{}(z().transpose(), z(), s(), ProductUpdate::assign);
      for (Index r = 0; r < stiff_; ++r) {
        s()(r, r) += extra + (softness(system, r) / (1 - softness(system, r)));
      }
      if (factor_cholesky(s(), Product{})) return true;
      extra *= growth;
    }
    return false;
  }

  Index size_ = 0;
  Index stiff_ = 0;
  bool has_hessian_ = false;
  Array<Index> variables_;  // those that are not constant
  Array<Index> places_;     // of each variable among those, or -1
  Array<Index> rows_;       // the stiff ones, and then the soft ones
  Array<Index> soft_rows_;
  Array<W> m_;
  Array<W> z_;  // L⁻¹ J' for the stiff rows
  Array<W> s_;
  Array<W> vector_;
};

}  // namespace descent::detail
