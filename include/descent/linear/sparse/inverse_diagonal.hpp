#pragma once

#include <algorithm>
#include <memory>
#include <utility>

#include "descent/linear/sparse/ldlt.hpp"
#include "descent/linear/sparse/rows.hpp"

// The diagonal of Z = (L D L')⁻¹, by the recurrence of Takahashi, Fagan and Chen (1973). With l as
// the entries of column k of L, and I as their rows,
//
//   Z(I, k) = -Z(I, I) l        Z(k, k) = 1 / D(k) - l' Z(I, k)
//
// I lies within the parent of k in the elimination tree and that parent's own rows. So the tree is
// walked from its roots, and each dense Z(I, I) is picked from the parent's. That takes about as
// many operations as the factorization, and memory for a few such blocks.

namespace descent::detail {

template <class S>
class InverseDiagonal {
 public:
  explicit InverseDiagonal(const SparseLdlt<S>& l)
      : l_(l), diagonal_(l.size()), first_child_(l.size(), -1), next_sibling_(l.size(), -1) {
    link_children();
    for (int k = 0; k < l.size(); ++k) {
      if (l.length(k) == 0) pending_.push_back({k, nullptr});
    }
    while (!pending_.empty()) {
      const Pending next = std::move(pending_.back());
      pending_.pop_back();
      visit(next);
    }
  }

  S operator[](int k) const { return diagonal_[k]; }

 private:
  /// Z in the rows and columns of `first` and of the entries of its column of L.
  struct Front {
    int first = 0;
    Index size = 0;
    List<S> entries;

    S* operator[](Index column) { return entries.data() + (column * size); }
  };

  struct Pending {
    int column;
    std::shared_ptr<Front> parent;
  };

  /// The child with the most descendants comes first in its list, and so is visited last. Then at
  /// most log₂ n fronts wait for a child.
  void link_children() {
    List<int> descendants(l_.size(), 1);
    for (int k = 0; k < l_.size(); ++k) {
      if (l_.length(k) == 0) continue;
      const int parent = l_.rows(k)[0];
      descendants[parent] += descendants[k];
      int& first = first_child_[parent];
      const bool leads = first < 0 || descendants[k] > descendants[first];
      next_sibling_[k] = std::exchange(leads ? first : next_sibling_[first], k);
    }
  }

  /// Takes a supernode: the adjacent columns up to `last` that have the same rows below them.
  void visit(const Pending& at) {
    const int last = at.column;
    int first = last;
    while (first > 0 && l_.length(first - 1) == l_.length(first) + 1 &&
           l_.rows(first - 1)[0] == first) {
      --first;
    }
    if (!front_ || front_.use_count() > 1) front_ = std::make_shared<Front>();
    Front& z = *front_;
    z.first = first;
    z.size = l_.length(first) + 1;
    z.entries.resize(static_cast<std::size_t>(z.size * z.size));
    if (at.parent) pick(*at.parent, last, z);
    for (int k = last; k >= first; --k) {
      add_column(z, k);
      for (int child = first_child_[k]; child >= 0; child = next_sibling_[child]) {
        if (child < first) pending_.push_back({child, front_});
      }
    }
  }

  /// Copies Z(I, I) for the rows I of column k.
  void pick(Front& from, int k, Front& to) {
    const int count = l_.length(k);
    const int* const begin = l_.rows(from.first);
    const int* const end = begin + l_.length(from.first);
    positions_.reset(count);
    const int* next = begin;
    for (int i = 0; i < count; ++i) {
      const int row = l_.rows(k)[i];
      if (row == from.first) continue;
      if (*next != row) next = std::lower_bound(next, end, row);
      positions_[i] = static_cast<int>(++next - begin);
    }
    const Index skipped = to.size - count;
    for (int j = 0; j < count; ++j) {
      const S* const source = from[positions_[j]];
      S* const target = to[skipped + j] + skipped;
      for (int i = 0; i < count; ++i) target[i] = source[positions_[i]];
    }
  }

  void add_column(Front& z, int k) {
    const Index own = k - z.first;
    const S* const l = l_.values(k);
    const int count = l_.length(k);
    for (Index j = own + 1; j < z.size; ++j)
      z[own][j] = z[j][own] = -inner_product(z[j] + own + 1, l, count);
    diagonal_[k] = z[own][own] = (S{1} / l_.pivot(k)) - inner_product(z[own] + own + 1, l, count);
  }

  DESCENT_INLINE static S inner_product(const S* a, const S* b, int count) {
    return sum_of<S>(count, [=](int i) DESCENT_INLINE_LAMBDA { return a[i] * b[i]; });
  }

  const SparseLdlt<S>& l_;
  List<S> diagonal_;
  List<int> first_child_;
  List<int> next_sibling_;
  List<Pending> pending_;
  List<int> positions_;
  std::shared_ptr<Front> front_;  // the latest, whose memory is used again if no child needs it
};

}  // namespace descent::detail
