#include "constrained/model.hpp"

#include <set>
#include <utility>

namespace constrained {
namespace {

using corpus::Operation;

struct SecondPartials {
  double aa = 0;
  double ab = 0;
  double bb = 0;
};

SecondPartials second_partials(Operation operation, const corpus::Partials<double>& p, double a) {
  switch (operation) {
    case Operation::multiply:
      return {.ab = 1};
    case Operation::divide:
      return {.ab = -p.by_a * p.by_a, .bb = -2 * p.by_a * p.by_b};
    case Operation::exp:
      return {.aa = p.value};
    case Operation::log:
      return {.aa = -p.by_a * p.by_a};
    case Operation::sin:
    case Operation::cos:
      return {.aa = -p.value};
    case Operation::atan:
      return {.aa = -2 * a * p.by_a * p.by_a};
    case Operation::sqrt:
      return {.aa = -p.by_a / (2 * a)};
    default:
      return {};
  }
}

}  // namespace

Model::Model(std::size_t size, const std::function<Terms(const Terms&)>& body) : size_(size) {
  Terms rows;
  nodes_ = corpus::Formula(static_cast<int>(size), [&](corpus::Variables variable) {
             Terms x;
             for (int j = 1; j <= variable.n; ++j) x.push_back(variable(j));
             rows = body(x);
             return Term(0);  // a formula keeps the nodes that precede its result
           }).nodes();
  varies_.assign(size, true);
  for (std::size_t k = size; k < nodes_.size(); ++k) {
    const auto& node = nodes_[k];
    varies_.push_back(node.operation != Operation::constant &&
                      (varies_[node.a] || varies_[node.b]));
  }
  for (const Term row : rows) {
    Subgraph graph = subgraph(row.node);
    for (const std::size_t j : graph.variables) pattern_.push_back({rows_.size(), j});
    rows_.push_back(std::move(graph));
  }
  partials_.resize(nodes_.size());
  adjoints_.resize(nodes_.size());
}

Model::Subgraph Model::subgraph(std::size_t root) const {
  Subgraph graph{root};
  std::set<std::size_t> open{root};
  while (!open.empty() && *open.rbegin() >= size_) {
    const std::size_t k = *open.rbegin();
    open.erase(k);
    if (!varies_[k]) continue;
    graph.operations.push_back(k);
    open.insert({nodes_[k].a, nodes_[k].b});
  }
  graph.variables.assign(open.begin(), open.end());
  return graph;
}

void Model::forward(const double* x) const {
  for (std::size_t k = 0; k < size_; ++k) partials_[k].value = x[k];
  for (std::size_t k = size_; k < nodes_.size(); ++k) {
    const auto& node = nodes_[k];
    partials_[k] = corpus::apply(node, partials_[node.a].value, partials_[node.b].value);
  }
}

double* Model::reverse(const Subgraph& graph, double* slopes) const {
  adjoints_[graph.root] = 1;
  for (const std::size_t k : graph.operations) {
    const double adjoint = std::exchange(adjoints_[k], 0);
    adjoints_[nodes_[k].a] += adjoint * partials_[k].by_a;
    adjoints_[nodes_[k].b] += adjoint * partials_[k].by_b;
  }
  for (const std::size_t j : graph.variables) *slopes++ = std::exchange(adjoints_[j], 0);
  return slopes;
}

void Model::evaluate(const double* x, double* values, double* slopes) const {
  forward(x);
  for (const Subgraph& row : rows_) {
    *values++ = partials_[row.root].value;
    slopes = reverse(row, slopes);
  }
}

void Model::outer_product(std::size_t a, std::size_t b, double weight,
                          const EntryVisitor& add) const {
  if (!varies_[a] || !varies_[b]) return;
  const Subgraph left = subgraph(a);
  const Subgraph right = subgraph(b);
  Numbers u(left.variables.size());
  Numbers v(right.variables.size());
  reverse(left, u.data());
  reverse(right, v.data());
  for (std::size_t i = 0; i < u.size(); ++i) {
    for (std::size_t j = 0; j < v.size() && right.variables[j] <= left.variables[i]; ++j) {
      add({left.variables[i], right.variables[j]}, weight * u[i] * v[j]);
    }
  }
}

// The Hessian is the sum over the nodes of each one's adjoint, times its second partials, times the
// outer products of its operands' gradients.
void Model::hessian(const double* x, const double* weights, const EntryVisitor& add) const {
  forward(x);
  Numbers adjoints(nodes_.size());
  for (const Subgraph& row : rows_) adjoints[row.root] += *weights++;
  for (std::size_t k = nodes_.size(); k-- > size_;) {
    if (!varies_[k]) continue;
    const auto [operation, a, b, constant] = nodes_[k];
    const double adjoint = adjoints[k];
    adjoints[a] += adjoint * partials_[k].by_a;
    adjoints[b] += adjoint * partials_[k].by_b;
    const SecondPartials second = second_partials(operation, partials_[k], partials_[a].value);
    if (operation == Operation::divide) outer_product(b, b, adjoint * second.bb, add);
    if (operation == Operation::multiply || operation == Operation::divide) {
      outer_product(a, b, adjoint * second.ab, add);
      outer_product(b, a, adjoint * second.ab, add);
    } else if (operation != Operation::add && operation != Operation::subtract) {
      outer_product(a, a, adjoint * second.aa, add);
    }
  }
}

}  // namespace constrained
