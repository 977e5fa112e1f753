#include "corpus/formula.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace corpus {
namespace {

std::vector<Formula::Node>& recording() {
  thread_local std::vector<Formula::Node> nodes;
  return nodes;
}

}  // namespace

template <class T>
Partials<T> apply(const Formula::Node& node, T a, T b) {
  switch (node.operation) {
    case Operation::constant:
      return {static_cast<T>(node.constant), 0, 0};
    case Operation::add:
      return {a + b, 1, 1};
    case Operation::subtract:
      return {a - b, 1, -1};
    case Operation::multiply:
      return {a * b, b, a};
    case Operation::divide:
      return {a / b, 1 / b, -a / b / b};
    case Operation::exp:
      b = std::exp(a);
      return {b, b, 0};
    case Operation::log:
      return {std::log(a), 1 / a, 0};
    case Operation::sin:
      return {std::sin(a), std::cos(a), 0};
    case Operation::cos:
      return {std::cos(a), -std::sin(a), 0};
    case Operation::atan:
      return {std::atan(a), 1 / (1 + (a * a)), 0};
    case Operation::sqrt:
      b = std::sqrt(a);
      return {b, 1 / (2 * b), 0};
    case Operation::abs:
      return {std::abs(a), std::copysign(T{1}, a), 0};
  }
  return {};
}

template Partials<double> apply(const Formula::Node&, double, double);

Term::Term(double constant) : node(recording().size()) {
  recording().push_back({Operation::constant, node, node, constant});
}
Term::Term(Operation operation, Term a, Term b) : node(recording().size()) {
  recording().push_back({operation, a.node, b.node, 0});
}

Term operator+(Term a, Term b) { return {Operation::add, a, b}; }
Term operator-(Term a, Term b) { return {Operation::subtract, a, b}; }
Term operator*(Term a, Term b) { return {Operation::multiply, a, b}; }
Term operator/(Term a, Term b) { return {Operation::divide, a, b}; }
Term operator-(Term a) { return 0 - a; }
Term& operator+=(Term& a, Term b) { return a = a + b; }
Term exp(Term a) { return {Operation::exp, a, a}; }
Term log(Term a) { return {Operation::log, a, a}; }
Term sin(Term a) { return {Operation::sin, a, a}; }
Term cos(Term a) { return {Operation::cos, a, a}; }
Term atan(Term a) { return {Operation::atan, a, a}; }
Term sqrt(Term a) { return {Operation::sqrt, a, a}; }
Term abs(Term a) { return {Operation::abs, a, a}; }
Term square(Term a) { return a * a; }
Term power(Term a, int exponent) { return exponent == 0 ? 1 : a * power(a, exponent - 1); }

Term Variables::operator()(int i) const {
  if (i < 1 || i > n) return 0;
  Term variable;
  variable.node = static_cast<std::size_t>(i - 1);
  return variable;
}

Term sum(int first, int last, const std::function<Term(int)>& term) {
  Term total = 0;
  for (int i = first; i <= last; ++i) total += term(i);
  return total;
}

Term squares(int first, int last, const std::function<Term(int)>& term) {
  return sum(first, last, [&](int i) { return square(term(i)); });
}

Formula::Formula(int size, const std::function<Term(Variables)>& body)
    : size_(static_cast<std::size_t>(size)) {
  // The body may itself record a formula.
  std::vector<Node> outer = std::exchange(recording(), std::vector<Node>(size_));
  const Term result = body({size});
  nodes_ = std::exchange(recording(), std::move(outer));
  nodes_.resize(result.node + 1);
}

template <class T>
T Formula::evaluate(const T* x, T* gradient) const {
  thread_local std::vector<Partials<T>> partials_storage;
  thread_local std::vector<T> adjoint_storage;
  partials_storage.resize(std::max(partials_storage.size(), nodes_.size()));
  adjoint_storage.assign(nodes_.size(), 0);
  Partials<T>* partials = partials_storage.data();
  T* adjoints = adjoint_storage.data();

  for (std::size_t k = 0; k < size_; ++k) partials[k].value = x[k];
  for (std::size_t k = size_; k < nodes_.size(); ++k) {
    partials[k] = apply(nodes_[k], partials[nodes_[k].a].value, partials[nodes_[k].b].value);
  }
  adjoint_storage.back() = 1;
  for (std::size_t k = nodes_.size(); k-- > size_;) {
    const T adjoint = adjoints[k];
    if (nodes_[k].operation == Operation::constant) continue;
    adjoints[nodes_[k].a] += adjoint * partials[k].by_a;
    if (nodes_[k].operation <= Operation::divide)
      adjoints[nodes_[k].b] += adjoint * partials[k].by_b;
  }
  std::copy_n(adjoints, size_, gradient);
  return partials[nodes_.size() - 1].value;
}

template float Formula::evaluate(const float*, float*) const;
template double Formula::evaluate(const double*, double*) const;
template long double Formula::evaluate(const long double*, long double*) const;

}  // namespace corpus
