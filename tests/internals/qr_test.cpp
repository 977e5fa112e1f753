#include <algorithm>
#include <array>
#include <cmath>
#include <descent/linear/inverse_gram.hpp>
#include <descent/linear/qr.hpp>
#include <utility>
#include <vector>

#include "internals/exact.hpp"
#include "support/catch.hpp"

namespace qr_test {
namespace {

using descent::Index;
using exact::Matrix;
namespace detail = descent::detail;

/// Factors [A b], block by block.
template <class T>
struct Factored {
  explicit Factored(const Matrix& ab) : size(ab.cols() - 1), triangle(heap, size) {
    detail::RowBlock<T> block(heap, ab.rows(), size + 1);
    triangle.set_zero();
    for (Index first = 0; first < ab.rows(); first += block.capacity(), ++blocks) {
      const Index count = std::min<Index>(block.capacity(), ab.rows() - first);
      block.start(count, size + 1);
      for (Index j = 0; j <= size; ++j) {
        for (Index i = 0; i < count; ++i) block[j][i] = static_cast<T>(ab(first + i, j));
      }
      triangle.absorb(block);
    }
  }

  /// [R Q'b]
  [[nodiscard]] Matrix matrix() const {
    Matrix r(size, size + 1);
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j <= size; ++j) r(i, j) = j < i ? 0 : triangle[i][j];
    }
    return r;
  }

  detail::Workspace heap;
  Index size;
  detail::Triangle<T> triangle;
  int blocks = 0;
};

/// Rows and variables: around the width of a register, the four columns of a pass, and a block.
constexpr std::array<std::pair<Index, Index>, 9> shapes{
    {{1, 1}, {2, 5}, {7, 2}, {16, 3}, {17, 4}, {256, 5}, {513, 8}, {1100, 3}, {400, 21}}};

/// The error of R'[R Q'b] = A'[A b].
long double gram_error(const Matrix& factor, const Matrix& ab) {
  return exact::error(exact::gram(factor).topRows(factor.rows()),
                      exact::gram(ab).topRows(factor.rows()));
}

/// The matrices here have a condition below 4, and the errors of long sums grow slowly.
template <class T>
constexpr long double tolerance = 32 * exact::epsilon<T>;

TEMPLATE_TEST_CASE("The QR factor has the Gram matrix of its rows", "", float, double) {
  support::Random random(1);
  int most_blocks = 0;
  for (const auto& shape : shapes) {
    CAPTURE(shape.first, shape.second);
    const Matrix ab = exact::random_matrix(random, shape.first, shape.second + 1);
    const Factored<TestType> qr(ab);
    CHECK(gram_error(qr.matrix(), ab) <= tolerance<TestType>);
    most_blocks = std::max(most_blocks, qr.blocks);
  }
  CHECK(most_blocks >= 3);
}

TEMPLATE_TEST_CASE("The QR factor passes over zero columns and zero blocks", "", float, double) {
  support::Random random(2);
  for (const Index zero : {0, 2, 5}) {
    CAPTURE(zero);
    Matrix ab = exact::random_matrix(random, 1100, 7);
    for (Index i = 0; i < ab.rows(); ++i) ab(i, zero) = ab(i, i < 600 ? 1 : 3) = 0;
    const Matrix factor = Factored<TestType>(ab).matrix();
    CHECK(gram_error(factor, ab) <= tolerance<TestType>);
    for (Index i = 0; i < factor.rows(); ++i) CHECK(factor(i, zero) == 0);
  }
}

TEMPLATE_TEST_CASE("The QR factor solves least squares and normal equations", "", float, double) {
  using T = TestType;
  support::Random random(3);
  for (const Index size : {1, 2, 5, 13}) {
    CAPTURE(size);
    const Matrix a = exact::random_matrix(random, 45 * size, size);
    Matrix ab = exact::random_matrix(random, a.rows(), size + 1);
    for (Index i = 0; i < a.size(); ++i) ab(i) = a(i);
    const Factored<T> qr(ab);
    const Matrix normal = exact::gram(a);
    const auto widened = [&](const std::vector<T>& x) {
      Matrix column(size, 1);
      std::copy(x.begin(), x.end(), column.data());
      return column;
    };

    std::vector<T> x(static_cast<std::size_t>(size));
    for (Index k = 0; k < size; ++k) x.data()[k] = qr.triangle[k][size];
    const Matrix b = widened(x);
    qr.triangle.solve(x.data());
    const Matrix right = exact::times(exact::transposed(a), ab.rightCols(1));
    CHECK(exact::error(widened(x), exact::solve(normal, right)) <= tolerance<T>);

    std::vector<T> y = x;
    for (Index k = 0; k < size; ++k) y.data()[k] = qr.triangle.row_times(k, x.data());
    CHECK(exact::error(widened(y), b) <= tolerance<T>);

    const Matrix expected = exact::solve(normal, widened(y));
    qr.triangle.solve_transposed(y.data());
    qr.triangle.solve(y.data());
    CHECK(exact::error(widened(y), expected) <= tolerance<T>);
  }
}

#ifndef __FAST_MATH__
TEMPLATE_TEST_CASE("The QR factor has the same bits on every instruction set", "", float, double) {
  const descent::InstructionSet original = descent::instruction_set();
  support::Random random(4);
  for (const auto& shape : shapes) {
    const Matrix ab = exact::random_matrix(random, shape.first, shape.second + 1);
    descent::set_instruction_set(descent::InstructionSet::portable);
    const Matrix portable = Factored<TestType>(ab).matrix();
    for (const descent::InstructionSet set : descent::instruction_sets) {
      if (!descent::is_supported(set)) continue;
      CAPTURE(shape.first, shape.second, descent::to_string(set));
      descent::set_instruction_set(set);
      CHECK(support::same(Factored<TestType>(ab).matrix(), portable));
    }
  }
  descent::set_instruction_set(original);
}
#endif

/// An upper triangle with a heavy diagonal.
Matrix random_triangle(support::Random& random, Index size) {
  Matrix a = exact::random_matrix(random, size, size);
  for (Index j = 0; j < size; ++j) {
    a(j, j) = static_cast<long double>(size);
    for (Index i = j + 1; i < size; ++i) a(i, j) = 0;
  }
  return a;
}

Matrix normalized(Matrix a) {
  const Matrix squares = exact::gram(a);
  for (Index i = 0; i < a.size(); ++i) {
    if (a(i) != 0) a(i) /= std::sqrt(squares(i / a.rows(), i / a.rows()));
  }
  return a;
}

/// The columns in `basis` span the others. Its first `determined` are part of no null vector, so
/// their entries are the same in every generalized inverse, such as that of the basis.
template <class T>
void check_inverse(const Matrix& a, const std::vector<Index>& basis, Index determined) {
  const Index size = a.cols();
  const auto rank = std::ssize(basis);
  detail::Workspace heap;
  const detail::Table<T> rows(heap, size, size);
  Matrix kept(size, rank);
  for (Index i = 0; i < size; ++i) {
    for (Index j = 0; j < size; ++j) rows[i][j] = static_cast<T>(a(i, j));
    for (Index j = 0; j < rank; ++j) kept(i, j) = a(i, basis.data()[j]);
  }
  const detail::InverseGram<T> inverse(heap, rows, size, static_cast<T>(64 * exact::epsilon<T>));
  const Matrix expected = exact::solve(exact::gram(kept), Matrix::Identity(rank, rank));

  CHECK(inverse.rank() == rank);
  const auto end = basis.begin() + determined;
  for (Index j = 0; j < size; ++j) {
    CHECK(inverse.is_determined(j) == (std::find(basis.begin(), end, j) != end));
  }
  Matrix found(determined, determined);
  for (Index i = 0; i < determined; ++i) {
    for (Index j = 0; j < determined; ++j) found(i, j) = inverse(basis.data()[i], basis.data()[j]);
  }
  CHECK(exact::error(found, expected.topLeftCorner(determined, determined)) <= tolerance<T>);
}

TEMPLATE_TEST_CASE("InverseGram inverts at full rank", "", float, double) {
  support::Random random(5);
  std::vector<Index> all;
  for (Index size = 1; size <= 18; ++size) {
    CAPTURE(size);
    all.push_back(size - 1);
    check_inverse<TestType>(normalized(random_triangle(random, size)), all, size);
  }
}

TEMPLATE_TEST_CASE("InverseGram keeps the variances that a deficient rank leaves", "", float,
                   double) {
  support::Random random(6);
  for (int round = 0; round < 20; ++round) {
    CAPTURE(round);
    Matrix a = random_triangle(random, 6);
    for (Index i = 0; i < 6; ++i) a(i, 3) = a(i, 0) - (2 * a(i, 2));
    check_inverse<TestType>(normalized(a), {1, 4, 5, 0, 2}, 3);
    for (Index i = 0; i < 6; ++i) a(i, 4) = 0;
    check_inverse<TestType>(normalized(a), {1, 5, 0, 2}, 2);
  }
}

}  // namespace
}  // namespace qr_test
