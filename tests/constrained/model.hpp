// Several recorded formulas with their sparse first and second derivatives, which owe nothing to
// the library under test.
#pragma once

#include <functional>
#include <vector>

#include "corpus/formula.hpp"

namespace constrained {

using corpus::Term;
using Terms = std::vector<Term>;
using Numbers = std::vector<double>;

struct Entry {
  std::size_t row;
  std::size_t column;
};

using EntryVisitor = std::function<void(Entry, double)>;

class Model {
 public:
  /// `body` gives the rows from the variables.
  Model(std::size_t size, const std::function<Terms(const Terms&)>& body);

  /// The entries of the Jacobian, row by row.
  [[nodiscard]] const std::vector<Entry>& pattern() const { return pattern_; }

  /// Writes the value of each row, and a slope for each entry of the pattern.
  void evaluate(const double* x, double* values, double* slopes) const;

  /// Visits the terms of the lower triangle of Σ weights[i] ∇²row[i]. An entry may have several
  /// terms. Their number and order are the same at every x.
  void hessian(const double* x, const double* weights, const EntryVisitor& add) const;

 private:
  /// A node, and the nodes that it depends on.
  struct Subgraph {
    std::size_t root;
    std::vector<std::size_t> operations{};  // the last first
    std::vector<std::size_t> variables{};
  };

  [[nodiscard]] Subgraph subgraph(std::size_t root) const;
  void forward(const double* x) const;
  /// Writes a slope for each variable of the subgraph, and returns the end of them.
  double* reverse(const Subgraph& graph, double* slopes) const;
  /// Visits the lower triangle of weight ∇a ∇bᵀ.
  void outer_product(std::size_t a, std::size_t b, double weight, const EntryVisitor& add) const;

  std::size_t size_;
  std::vector<corpus::Formula::Node> nodes_;
  std::vector<bool> varies_;
  std::vector<Subgraph> rows_;
  std::vector<Entry> pattern_;
  mutable std::vector<corpus::Partials<double>> partials_;
  mutable Numbers adjoints_;  // between sweeps, 0 at every node that varies
};

}  // namespace constrained
