// A formula is recorded once and then evaluated, with its gradient, in any scalar type. So each
// problem compiles once, and its derivatives owe nothing to the library under test.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace corpus {

enum class Operation : std::uint8_t {
  constant,
  add,
  subtract,
  multiply,
  divide,
  exp,
  log,
  sin,
  cos,
  atan,
  sqrt,
  abs
};

/// A value in the formula that is being recorded.
struct Term {
  Term() = default;
  Term(double constant);
  Term(Operation operation, Term a, Term b);

  std::size_t node = 0;
};

Term operator+(Term a, Term b);
Term operator-(Term a, Term b);
Term operator*(Term a, Term b);
Term operator/(Term a, Term b);
Term operator-(Term a);
Term& operator+=(Term& a, Term b);
Term exp(Term a);
Term log(Term a);
Term sin(Term a);
Term cos(Term a);
Term atan(Term a);
Term sqrt(Term a);
Term abs(Term a);
Term square(Term a);
Term power(Term a, int exponent);

/// The variables, counted from 1 as in the papers. Those outside 1 to n are 0.
struct Variables {
  int n;
  Term operator()(int i) const;
};

/// The sum of `term(i)` for i from `first` to `last`.
Term sum(int first, int last, const std::function<Term(int)>& term);
/// The same for its square.
Term squares(int first, int last, const std::function<Term(int)>& term);

class Formula {
 public:
  struct Node {
    Operation operation;
    std::size_t a;
    std::size_t b;
    double constant;
  };

  Formula(int size, const std::function<Term(Variables)>& body);

  /// The value at x, and the gradient by reverse accumulation. T is float, double or long double.
  template <class T>
  T evaluate(const T* x, T* gradient) const;

  [[nodiscard]] const std::vector<Node>& nodes() const { return nodes_; }

 private:
  std::size_t size_;
  std::vector<Node> nodes_;  // the variables first, the result last
};

template <class T>
struct Partials {
  T value;
  T by_a;
  T by_b;
};

/// A node's value and first derivatives, from the values of its operands.
template <class T>
Partials<T> apply(const Formula::Node& node, T a, T b);

}  // namespace corpus
