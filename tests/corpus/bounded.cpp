// Problems with bounds. HS is Hock and Schittkowski, "Test Examples for Nonlinear Programming
// Codes" (1981). The rest are standard models on data generated here.

#include <cmath>

#include "corpus/definitions.hpp"

namespace corpus {
namespace {

void add_hock_schittkowski(Catalog& c) {
  const auto valley = [](X x) { return 100 * square(x(2) - square(x(1))) + square(1 - x(1)); };
  c.add("HS1", {-2, 1}, valley);
  c.within({-unbounded, -1.5}, {unbounded});
  c.add("HS2", {-2, 1}, valley);
  c.within({-unbounded, 1.5}, {unbounded});
  c.add("HS3", {10, 1}, [](X x) { return x(2) + 1e-5 * square(x(2) - x(1)); });
  c.within({-unbounded, 0}, {unbounded});
  c.add("HS4", {1.125, 0.125}, [](X x) { return power(x(1) + 1, 3) / 3 + x(2); });
  c.within({1, 0}, {unbounded});
  c.add("HS5", {0, 0},
        [](X x) { return sin(x(1) + x(2)) + square(x(1) - x(2)) - 1.5 * x(1) + 2.5 * x(2) + 1; });
  c.within({-1.5, -3}, {4, 3});
  c.add("HS38", {-3, -1, -3, -1}, wood);
  c.within({-10}, {10});
  c.add("HS45", repeated(5, {2}), [](X x) { return 2 - x(1) * x(2) * x(3) * x(4) * x(5) / 120; });
  c.within({0}, {1, 2, 3, 4, 5});
  c.add("HS110", repeated(10, {9}), [](X x) {
    return sum(1, x.n, [&](int i) { return square(log(x(i) - 2)) + square(log(10 - x(i))); }) -
           exp(0.2 * sum(1, x.n, [&](int i) { return log(x(i)); }));
  });
  c.within({2.001}, {9.999});
}

constexpr int side = 12;

/// The energy of a loaded membrane on a square grid, fixed at its edge.
Term membrane(X x, double load) {
  const auto u = [&](int i, int j) { return j < 1 || j > side ? 0 : x((i - 1) * side + j); };
  return sum(0, side, [&](int i) {
    return sum(0, side, [&](int j) {
      return (square(u(i + 1, j) - u(i, j)) + square(u(i, j + 1) - u(i, j))) / 2 -
             load / ((side + 1) * (side + 1)) * u(i, j);
    });
  });
}

Numbers on_grid(double (*height)(double, double)) {
  Numbers heights;
  for (int i = 1; i <= side; ++i) {
    for (int j = 1; j <= side; ++j) heights.push_back(height(i / (side + 1.0), j / (side + 1.0)));
  }
  return heights;
}

double to_edge(double u, double v) { return std::fmin(std::fmin(u, 1 - u), std::fmin(v, 1 - v)); }

Term nonnegative_fit(X x) {
  return squares(1, 2 * x.n, [&](int i) {
    return scatter(i) + sum(1, x.n, [&](int j) {
             return (1 + scatter(i, j)) * (x(j) - std::fmax(scatter(0, j), 0));
           });
  });
}

void add_models(Catalog& c) {
  c.add("torsion", repeated(side * side, {0}), [](X x) { return membrane(x, 5); });
  c.within(on_grid([](double u, double v) { return -to_edge(u, v); }), on_grid(to_edge));
  c.add("obstacle", repeated(side * side, {1}), [](X x) { return membrane(x, 1); });
  c.within(on_grid([](double u, double v) { return std::sin(3.2 * u) * std::sin(3.3 * v); }),
           {unbounded});
  c.add("nonnegative fit", repeated(10, {0}), nonnegative_fit);
  c.within({0}, {unbounded});
  c.add("larger nonnegative fit", repeated(30, {1}), nonnegative_fit);
  c.within({0}, {unbounded});
  c.add("support vector dual", repeated(30, {0}), [](X x) {
    const auto label = [](int i) { return std::copysign(1, scatter(i, 1) + scatter(i, 3) / 2); };
    return sum(1, x.n, [&](int i) {
      return x(i) * (sum(1, x.n,
                         [&](int j) {
                           const double apart = std::hypot(scatter(i, 1) - scatter(j, 1),
                                                           scatter(i, 2) - scatter(j, 2));
                           return label(i) * label(j) * std::exp(-2 * apart * apart) / 2 * x(j);
                         }) -
                     1);
    });
  });
  c.within({0}, {10});
  c.add("Poisson deblurring", repeated(40, {1}), [](X x) {
    return sum(1, x.n, [&](int i) {
      const Term mean = 0.1 + (x(i - 1) + 2 * x(i) + x(i + 1)) / 4;
      return mean - std::floor(4 + 3 * std::sin(i / 3.0) + scatter(i, 5)) * log(mean);
    });
  });
  c.within({0}, {unbounded});
  c.add("McCormick", repeated(50, {0}), [](X x) {
    return sum(2, x.n, [&](int i) {
      return 1 - 1.5 * x(i - 1) + 2.5 * x(i) + square(x(i - 1) - x(i)) + sin(x(i - 1) + x(i));
    });
  });
  c.within({-1.5}, {3});
  c.add("nonnegative factors", tabulated(22, [](double i) { return 1 + std::sin(i) / 2; }),
        [](X x) {
          return sum(1, 6, [&](int i) {
            return squares(1, 5, [&](int j) {
              return x(i) * x(12 + j) + x(6 + i) * x(17 + j) - (1 + scatter(i, j));
            });
          });
        });
  c.within({0}, {unbounded});
}

}  // namespace

void add_bounded(Catalog& catalog) {
  add_hock_schittkowski(catalog);
  add_models(catalog);
}

}  // namespace corpus
