// What the files that define problems share.
#pragma once

#include <limits>

#include "corpus/corpus.hpp"

namespace corpus {

using X = Variables;
inline constexpr double unbounded = std::numeric_limits<double>::max();

struct Catalog {
  void add(const char* name, const Numbers& start, const std::function<Term(X)>& body);
  /// Bounds the latest problem. Each pattern is repeated to the size of x.
  void within(const Numbers& lower, const Numbers& upper);

  std::vector<Problem> problems;
};

Numbers repeated(int size, const Numbers& pattern);
/// `entry(i)` for i from 1 to `size`.
Numbers tabulated(int size, double (*entry)(double));
/// Entry i, counted from 1.
double nth(const Numbers& numbers, int i);
/// A fixed number from -1 to 1 for each pair of integers.
double scatter(int i, int j = 0);

Term wood(X x);

void add_more_garbow_hillstrom(Catalog& catalog);
void add_andrei(Catalog& catalog);
void add_bounded(Catalog& catalog);
void add_fits(Catalog& catalog);

}  // namespace corpus
