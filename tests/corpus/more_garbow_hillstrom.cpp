// Moré, Garbow and Hillstrom, "Testing Unconstrained Optimization Software", ACM TOMS 7 (1981),
// with their data and standard starts.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "corpus/definitions.hpp"

namespace corpus {
namespace {

Term rosenbrock(X x) {
  return sum(1, x.n / 2, [&](int i) {
    return (100 * square(x(2 * i) - square(x(2 * i - 1)))) + square(1 - x(2 * i - 1));
  });
}

Term powell_singular(X x) {
  return sum(0, (x.n / 4) - 1, [&](int k) {
    const Term a = x(4 * k + 1), b = x(4 * k + 2), c = x(4 * k + 3), d = x(4 * k + 4);
    return square(a + 10 * b) + 5 * square(c - d) + power(b - 2 * c, 4) + 10 * power(a - d, 4);
  });
}

Term watson(X x) {
  return square(x(1)) + square(x(2) - square(x(1)) - 1) + squares(1, 29, [&](int i) {
           const double t = i / 29.0;
           return sum(2, x.n, [&](int j) { return (j - 1) * std::pow(t, j - 2) * x(j); }) -
                  square(sum(1, x.n, [&](int j) { return std::pow(t, j - 1) * x(j); })) - 1;
         });
}

Term chebyquad(X x) {
  std::vector<Term> means(static_cast<std::size_t>(x.n), 0);
  for (int j = 1; j <= x.n; ++j) {
    const Term first = 2 * x(j) - 1;
    Term before = 1;
    Term current = first;
    for (Term& mean : means) {
      mean += current / x.n;
      before = 2 * first * current - before;
      std::swap(before, current);
    }
  }
  return squares(1, x.n, [&](int i) {
    return means[static_cast<std::size_t>(i - 1)] + (i % 2 == 0 ? 1.0 / (i * i - 1) : 0);
  });
}

void add_fixed_sizes(Catalog& c) {
  c.add("Rosenbrock", {-1.2, 1}, rosenbrock);
  c.add("Freudenstein-Roth", {0.5, -2}, [](X x) {
    return square(x(1) - 13 + ((5 - x(2)) * x(2) - 2) * x(2)) +
           square(x(1) - 29 + ((x(2) + 1) * x(2) - 14) * x(2));
  });
  c.add("Powell badly scaled", {0, 1}, [](X x) {
    return square(1e4 * x(1) * x(2) - 1) + square(exp(-x(1)) + exp(-x(2)) - 1.0001);
  });
  c.add("Brown badly scaled", {1, 1},
        [](X x) { return square(x(1) - 1e6) + square(x(2) - 2e-6) + square(x(1) * x(2) - 2); });
  c.add("Beale", {1, 1}, [](X x) {
    return squares(1, 3,
                   [&](int i) { return nth({1.5, 2.25, 2.625}, i) - x(1) * (1 - power(x(2), i)); });
  });
  c.add("Jennrich-Sampson", {0.3, 0.4}, [](X x) {
    return squares(1, 10, [&](int i) { return 2 + 2 * i - exp(i * x(1)) - exp(i * x(2)); });
  });
  c.add("helical valley", {-1, 0, 0}, [](X x) {
    // The paper's angle, from -1/4 to 3/4 of a turn, by the half-angle formula.
    const Term radius = sqrt(square(x(1)) + square(x(2)));
    const Term turns = 0.25 - atan(x(1) / (radius + x(2))) / std::numbers::pi;
    return 100 * (square(x(3) - 10 * turns) + square(radius - 1)) + square(x(3));
  });
  c.add("Bard", {1, 1, 1}, [](X x) {
    const Numbers y{.14, .18, .22, .25, .29, .32, .35, .39, .37, .58, .73, .96, 1.34, 2.10, 4.39};
    return squares(1, 15, [&](int i) {
      return nth(y, i) - x(1) - i / ((16 - i) * x(2) + std::min(i, 16 - i) * x(3));
    });
  });
  c.add("Gaussian", {0.4, 1, 0}, [](X x) {
    const Numbers y{.0009, .0044, .0175, .0540, .1295, .2420, .3521, .3989};
    return squares(1, 15, [&](int i) {
      return x(1) * exp(-x(2) * square((8 - i) / 2.0 - x(3)) / 2) - nth(y, std::min(i, 16 - i));
    });
  });
  c.add("Meyer", {0.02, 4000, 250}, [](X x) {
    const Numbers y{34780, 28610, 23650, 19630, 16370, 13720, 11540, 9744,
                    8261,  7030,  6005,  5147,  4427,  3820,  3307,  2872};
    return squares(1, 16,
                   [&](int i) { return x(1) * exp(x(2) / (45 + 5 * i + x(3))) - nth(y, i); });
  });
  c.add("Gulf", {5, 2.5, 0.15}, [](X x) {
    return squares(1, 99, [&](int i) {
      const double y = 25 + std::pow(-50 * std::log(i / 100.0), 2.0 / 3);
      return exp(-exp(x(3) * log(abs(y - x(2)))) / x(1)) - i / 100.0;
    });
  });
  c.add("Box", {0, 10, 20}, [](X x) {
    return squares(1, 10, [&](int i) {
      const double t = i / 10.0;
      return exp(-t * x(1)) - exp(-t * x(2)) - x(3) * (std::exp(-t) - std::exp(-10 * t));
    });
  });
  c.add("Powell singular", {3, -1, 0, 1}, powell_singular);
  c.add("Wood", {-3, -1, -3, -1}, wood);
  c.add("Kowalik-Osborne", {0.25, 0.39, 0.415, 0.39}, [](X x) {
    const Numbers y{.1957, .1947, .1735, .1600, .0844, .0627, .0456, .0342, .0323, .0235, .0246};
    return squares(1, 11, [&](int i) {
      const double u = nth({4, 2, 1, .5, .25, .167, .125, .1, .0833, .0714, .0625}, i);
      return nth(y, i) - x(1) * u * (u + x(2)) / (u * (u + x(3)) + x(4));
    });
  });
  c.add("Brown-Dennis", {25, 5, -5, -1}, [](X x) {
    return squares(1, 20, [&](int i) {
      const double t = i / 5.0;
      return square(x(1) + t * x(2) - std::exp(t)) +
             square(x(3) + x(4) * std::sin(t) - std::cos(t));
    });
  });
  c.add("Osborne 1", {0.5, 1.5, -1, 0.01, 0.02}, [](X x) {
    const Numbers y{.844, .908, .932, .936, .925, .908, .881, .850, .818, .784, .751,
                    .718, .685, .658, .628, .603, .580, .558, .538, .522, .506, .490,
                    .478, .467, .457, .448, .438, .431, .424, .420, .414, .411, .406};
    return squares(1, 33, [&](int i) {
      const double t = 10 * (i - 1);
      return nth(y, i) - x(1) - x(2) * exp(-t * x(4)) - x(3) * exp(-t * x(5));
    });
  });
  c.add("Biggs EXP6", {1, 2, 1, 1, 1, 1}, [](X x) {
    return squares(1, 13, [&](int i) {
      const double t = i / 10.0;
      return x(3) * exp(-t * x(1)) - x(4) * exp(-t * x(2)) + x(6) * exp(-t * x(5)) -
             (std::exp(-t) - 5 * std::exp(-10 * t) + 3 * std::exp(-4 * t));
    });
  });
}

void add_variable_sizes(Catalog& c) {
  c.add("Watson", repeated(9, {0}), watson);
  c.add("extended Rosenbrock", repeated(100, {-1.2, 1}), rosenbrock);
  c.add("extended Powell", repeated(40, {3, -1, 0, 1}), powell_singular);
  c.add("penalty I", tabulated(10, [](double j) { return j; }), [](X x) {
    return 1e-5 * squares(1, x.n, [&](int i) { return x(i) - 1; }) +
           square(squares(1, x.n, x) - 0.25);
  });
  c.add("penalty II", repeated(10, {0.5}), [](X x) {
    const Term small = sum(2, x.n, [&](int i) {
      const double y = std::exp(i / 10.0) + std::exp((i - 1) / 10.0);
      return square(exp(x(i) / 10) + exp(x(i - 1) / 10) - y) +
             square(exp(x(i) / 10) - std::exp(-0.1));
    });
    return square(x(1) - 0.2) + 1e-5 * small +
           square(sum(1, x.n, [&](int j) { return (x.n - j + 1) * square(x(j)); }) - 1);
  });
  c.add("variably dimensioned", tabulated(50, [](double j) { return 1 - j / 50; }), [](X x) {
    const Term total = sum(1, x.n, [&](int j) { return j * (x(j) - 1); });
    return squares(1, x.n, [&](int i) { return x(i) - 1; }) + square(total) + power(total, 4);
  });
  c.add("trigonometric", repeated(30, {1.0 / 30}), [](X x) {
    const Term total = sum(1, x.n, [&](int j) { return cos(x(j)); });
    return squares(1, x.n, [&](int i) { return x.n - total + i * (1 - cos(x(i))) - sin(x(i)); });
  });
  c.add("Brown almost linear", repeated(10, {0.5}), [](X x) {
    const Term total = sum(1, x.n, x);
    Term product = 1;
    for (int j = 1; j <= x.n; ++j) product = product * x(j);
    return squares(1, x.n - 1, [&](int i) { return x(i) + total - (x.n + 1); }) +
           square(product - 1);
  });
  const Numbers arch = tabulated(20, [](double j) { return j / 21 * (j / 21 - 1); });
  c.add("boundary value", arch, [](X x) {
    const double h = 1.0 / (x.n + 1);
    return squares(1, x.n, [&](int i) {
      return 2 * x(i) - x(i - 1) - x(i + 1) + h * h / 2 * power(x(i) + i * h + 1, 3);
    });
  });
  c.add("integral equation", arch, [](X x) {
    const double h = 1.0 / (x.n + 1);
    return squares(1, x.n, [&](int i) {
      return x(i) + sum(1, x.n, [&](int j) {
               return h * h / 2 * std::min(i, j) * (1 - h * std::max(i, j)) *
                      power(x(j) + (j * h + 1), 3);
             });
    });
  });
  c.add("Broyden tridiagonal", repeated(100, {-1}), [](X x) {
    return squares(1, x.n,
                   [&](int i) { return (3 - 2 * x(i)) * x(i) - x(i - 1) - 2 * x(i + 1) + 1; });
  });
  c.add("Broyden banded", repeated(50, {-1}), [](X x) {
    return squares(1, x.n, [&](int i) {
      return x(i) * (2 + 5 * square(x(i))) + 1 -
             sum(i - 5, i + 1, [&](int j) { return j == i ? 0 : x(j) * (1 + x(j)); });
    });
  });
  c.add("linear full rank", repeated(10, {1}), [](X x) {
    const Term total = sum(1, x.n, x);
    return squares(1, 20, [&](int i) { return x(i) - total / 10 - 1; });
  });
  c.add("linear rank 1", repeated(10, {1}), [](X x) {
    const Term total = sum(1, x.n, [&](int j) { return j * x(j); });
    return squares(1, 20, [&](int i) { return i * total - 1; });
  });
  c.add("linear rank 1, zero columns", repeated(10, {1}), [](X x) {
    const Term total = sum(2, x.n - 1, [&](int j) { return j * x(j); });
    return 2 + squares(2, 19, [&](int i) { return (i - 1) * total - 1; });
  });
  c.add("Chebyquad", tabulated(8, [](double j) { return j / 9; }), chebyquad);
}

}  // namespace

Term wood(X x) {
  return 100 * square(x(2) - square(x(1))) + square(1 - x(1)) + 90 * square(x(4) - square(x(3))) +
         square(1 - x(3)) + 10 * square(x(2) + x(4) - 2) + square(x(2) - x(4)) / 10;
}

void add_more_garbow_hillstrom(Catalog& catalog) {
  add_fixed_sizes(catalog);
  add_variable_sizes(catalog);
}

}  // namespace corpus
