// Andrei, "An Unconstrained Optimization Test Functions Collection", Advanced Modeling and
// Optimization 10 (2008). Names in capitals are those that it takes from CUTE.

#include <cmath>

#include "corpus/definitions.hpp"

namespace corpus {
namespace {

/// Adds the sum of a term over disjoint pairs of variables.
void extended(Catalog& c, const char* name, const Numbers& start, Term (*term)(Term, Term)) {
  c.add(name, start,
        [&](X x) { return sum(1, x.n / 2, [&](int i) { return term(x(2 * i - 1), x(2 * i)); }); });
}

/// The same over all neighbours.
void chained(Catalog& c, const char* name, const Numbers& start, Term (*term)(Term, Term)) {
  c.add(name, start, [&](X x) { return sum(2, x.n, [&](int i) { return term(x(i - 1), x(i)); }); });
}

/// The same for a term of one variable and its index.
void diagonal(Catalog& c, const char* name, const Numbers& start, Term (*term)(Term, double)) {
  c.add(name, start, [&](X x) { return sum(1, x.n, [&](int i) { return term(x(i), i); }); });
}

Term white_holst(Term a, Term b) { return 100 * square(b - power(a, 3)) + square(1 - a); }
Term tridiagonal_1(Term a, Term b) { return square(a + b - 3) + power(a - b + 1, 4); }
Term psc1(Term a, Term b) {
  return square(a * a + b * b + a * b) + square(sin(a)) + square(cos(b));
}

Term dixmaan(X x, double weight, int exponent) {
  const int m = x.n / 3;
  const auto ramp = [&](int i) { return std::pow(1.0 * i / x.n, exponent); };
  return 1 + sum(1, x.n, [&](int i) { return ramp(i) * square(x(i)); }) +
         weight *
             (squares(1, x.n - 1, [&](int i) { return x(i) * (x(i + 1) + square(x(i + 1))); }) +
              squares(1, 2 * m, [&](int i) { return x(i) * square(x(i + m)); }) +
              sum(1, m, [&](int i) { return ramp(i) * x(i) * x(i + 2 * m); }));
}

void add_sums(Catalog& c) {
  extended(c, "extended White-Holst", repeated(20, {-1.2, 1}), white_holst);
  extended(c, "extended tridiagonal 1", repeated(30, {2}), tridiagonal_1);
  extended(c, "three exponential terms", repeated(12, {0.1}), [](Term a, Term b) {
    return exp(a + 3 * b - 0.1) + exp(a - 3 * b - 0.1) + exp(-a - 0.1);
  });
  extended(c, "extended Himmelblau", repeated(60, {1}),
           [](Term a, Term b) { return square(a * a + b - 11) + square(a + b * b - 7); });
  extended(c, "extended PSC1", repeated(16, {3, 0.1}), psc1);
  extended(c, "extended BD1", repeated(40, {0.1}),
           [](Term a, Term b) { return square(a * a + b * b - 2) + square(exp(a - 1) - b); });
  extended(c, "extended Maratos", repeated(10, {1.1, 0.1}),
           [](Term a, Term b) { return a + 100 * square(a * a + b * b - 1); });
  extended(c, "extended Cliff", repeated(8, {0, -1}),
           [](Term a, Term b) { return square((a - 3) / 100) - (a - b) + exp(20 * (a - b)); });
  extended(c, "extended Hiebert", repeated(4, {0}),
           [](Term a, Term b) { return square(a - 10) + square(a * b - 50000); });
  extended(c, "extended DENSCHNB", repeated(50, {1}),
           [](Term a, Term b) { return square(a - 2) * (1 + b * b) + square(b + 1); });
  extended(c, "extended DENSCHNF", repeated(26, {2, 0}), [](Term a, Term b) {
    return square(2 * square(a + b) + square(a - b) - 8) + square(5 * a * a + square(b - 3) - 9);
  });
  chained(c, "generalized Rosenbrock", repeated(30, {-1.2, 1}),
          [](Term a, Term b) { return 100 * square(b - a * a) + square(1 - a); });
  chained(c, "generalized White-Holst", repeated(10, {-1.2, 1}), white_holst);
  chained(c, "generalized tridiagonal 1", repeated(80, {2}), tridiagonal_1);
  chained(c, "extended tridiagonal 2", repeated(60, {1}),
          [](Term a, Term b) { return square(a * b - 1) + 0.1 * (a + 1) * (b + 1); });
  chained(c, "FLETCHCR", repeated(40, {0}),
          [](Term a, Term b) { return 100 * square(b - a + 1 - a * a); });
  chained(c, "ENGVAL1", repeated(100, {2}),
          [](Term a, Term b) { return square(a * a + b * b) + 3 - 4 * a; });
  chained(c, "EDENSCH", repeated(36, {0}),
          [](Term a, Term b) { return power(a - 2, 4) + square(a * b - 2 * b) + square(b + 1); });
  chained(c, "COSINE", repeated(20, {1}), [](Term a, Term b) { return cos(a * a - b / 2); });
  chained(c, "generalized quartic", repeated(70, {1}),
          [](Term a, Term b) { return a * a + square(b + a * a); });
  diagonal(c, "Raydan 1", repeated(100, {1}),
           [](Term a, double i) { return i / 10 * (exp(a) - a); });
  diagonal(c, "diagonal 1", repeated(50, {0.02}), [](Term a, double i) { return exp(a) - i * a; });
  diagonal(c, "diagonal 2", tabulated(120, [](double i) { return 1 / i; }),
           [](Term a, double i) { return exp(a) - a / i; });
  diagonal(c, "diagonal 3", repeated(40, {1}),
           [](Term a, double i) { return exp(a) - i * sin(a); });
  diagonal(c, "Hager", repeated(60, {1}),
           [](Term a, double i) { return exp(a) - std::sqrt(i) * a; });
  diagonal(c, "diagonal 5", repeated(14, {1.1}),
           [](Term a, double) { return log(exp(a) + exp(-a)); });
  diagonal(c, "QUARTC", repeated(25, {2}), [](Term a, double) { return power(a - 1, 4); });
  diagonal(c, "POWER", repeated(75, {1}), [](Term a, double i) { return square(i * a); });
}

void add_coupled(Catalog& c) {
  c.add("perturbed quadratic", repeated(150, {0.5}), [](X x) {
    return sum(1, x.n, [&](int i) { return i * square(x(i)); }) + square(sum(1, x.n, x)) / 100;
  });
  c.add("extended penalty", tabulated(30, [](double i) { return i; }), [](X x) {
    return squares(1, x.n - 1, [&](int i) { return x(i) - 1; }) + square(squares(1, x.n, x) - 0.25);
  });
  c.add("QF2", repeated(90, {0.5}), [](X x) {
    return sum(1, x.n, [&](int i) { return i * square(square(x(i)) - 1); }) / 2 - x(x.n);
  });
  c.add("QP1", repeated(20, {1}), [](X x) {
    return squares(1, x.n - 1, [&](int i) { return square(x(i)) - 2; }) +
           square(squares(1, x.n, x) - 0.5);
  });
  c.add("QP2", repeated(15, {1}), [](X x) {
    return squares(1, x.n - 1, [&](int i) { return square(x(i)) - sin(x(i)); }) +
           square(squares(1, x.n, x) - 100);
  });
  c.add("BDQRTIC", repeated(50, {1}), [](X x) {
    return sum(1, x.n - 4, [&](int i) {
      const Term band = sum(1, 4, [&](int k) { return k * square(x(i + k - 1)); });
      return square(3 - 4 * x(i)) + square(band + 5 * square(x(x.n)));
    });
  });
  c.add("TRIDIA", repeated(100, {1}), [](X x) {
    return square(x(1) - 1) + sum(2, x.n, [&](int i) { return i * square(2 * x(i) - x(i - 1)); });
  });
  c.add("ARWHEAD", repeated(100, {1}), [](X x) {
    return sum(1, x.n - 1,
               [&](int i) { return 3 - 4 * x(i) + square(square(x(i)) + square(x(x.n))); });
  });
  c.add("NONDIA", repeated(30, {-1}), [](X x) {
    return square(x(1) - 1) + 100 * squares(2, x.n, [&](int i) { return x(1) - square(x(i - 1)); });
  });
  c.add("NONDQUAR", repeated(10, {1, -1}), [](X x) {
    return square(x(1) - x(2)) + square(x(x.n - 1) + x(x.n)) +
           sum(1, x.n - 2, [&](int i) { return power(x(i) + x(i + 1) + x(x.n), 4); });
  });
  c.add("DQDRTIC", repeated(200, {3}), [](X x) {
    return sum(1, x.n - 2,
               [&](int i) { return square(x(i)) + 100 * (square(x(i + 1)) + square(x(i + 2))); });
  });
  c.add("EG2", repeated(20, {1}), [](X x) {
    return sum(1, x.n - 1, [&](int i) { return sin(x(1) + square(x(i)) - 1); }) +
           sin(square(x(x.n))) / 2;
  });
  c.add("DIXMAANF", repeated(90, {2}), [](X x) { return dixmaan(x, 0.0625, 1); });
  c.add("DIXMAANK", repeated(45, {2}), [](X x) { return dixmaan(x, 0.125, 2); });
  c.add("LIARWHD", repeated(36, {4}), [](X x) {
    return sum(1, x.n, [&](int i) { return 4 * square(square(x(i)) - x(1)) + square(x(i) - 1); });
  });
  c.add("DIXON3DQ", repeated(100, {-1}), [](X x) {
    return square(x(1) - 1) + square(x(x.n) - 1) +
           squares(2, x.n - 1, [&](int i) { return x(i) - x(i + 1); });
  });
  c.add("NONSCOMP", repeated(12, {3}), [](X x) {
    return square(x(1) - 1) + 4 * squares(2, x.n, [&](int i) { return x(i) - square(x(i - 1)); });
  });
  c.add("SINQUAD", repeated(10, {0.1}), [](X x) {
    return power(x(1) - 1, 4) + square(square(x(x.n)) - square(x(1))) +
           squares(2, x.n - 1,
                   [&](int i) { return sin(x(i) - x(x.n)) - square(x(1)) + square(x(i)); });
  });
  c.add("staircase 1", repeated(30, {1}),
        [](X x) { return squares(1, x.n, [&](int i) { return sum(1, i, x); }); });
  c.add("CURLY10", tabulated(40, [](double i) { return 1e-4 * i / 41; }), [](X x) {
    return sum(1, x.n, [&](int i) {
      const Term q = sum(i, i + 10, x);
      return q * (q * (q * q - 20) - 0.1);
    });
  });
}

}  // namespace

void add_andrei(Catalog& catalog) {
  add_sums(catalog);
  add_coupled(catalog);
}

}  // namespace corpus
