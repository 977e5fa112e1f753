#include "corpus/families.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "corpus/definitions.hpp"

namespace corpus {
namespace {

class Drawing {
 public:
  Drawing(int size, unsigned seed) : n_(size), engine_(seed), centre_(numbers(-2, 2)) {}

  Draw inflection() {
    start_[0] = between(-2, -0.5);
    const double weight = spread(1e-2, 1);
    return {problem("inflection",
                    [&](X x) {
                      const Term u = mixed(x, 1);
                      return weight * (((3 * u - 4) * power(u, 3)) + 1) + chain(x, 2);
                    }),
            weight / 2};
  }

  Draw saddle() {
    start_[1] = start_[0];
    const double depth = spread(1e-4, 1);
    return {problem("saddle",
                    [&](X x) {
                      return depth * square(square(x(1) - x(2)) - 1) + square(x(1) + x(2) - x(3)) +
                             chain(x, 3);
                    }),
            depth / 2};
  }

  /// The straight rod has the energy 0, and is stable only below a load of π².
  Draw buckling() {
    start_ = repeated(n_, {0});
    const double load = std::numbers::pi * std::numbers::pi * between(1.2, 3);
    const double h = 1.0 / (n_ + 1);
    return {problem("buckling",
                    [&](X x) {
                      return sum(0, n_, [&](int i) {
                        return square(x(i + 1) - x(i)) / (2 * h) + load * h * (cos(x(i)) - 1);
                      });
                    }),
            -1e-2};
  }

  /// B + N - c vv', with B positive definite and N not negative. It falls along v, which is 1 in up
  /// to four variables and 0 elsewhere.
  Draw corner() {
    start_ = repeated(n_, {0});
    const int width = std::min(n_, 8);
    const int support = std::min(2 + static_cast<int>(between(0, 3)), n_);
    const int first = 1 + static_cast<int>(between(0, width - support + 1));
    const auto is_in = [&](int i) { return i >= first && i < first + support; };
    const double fall = between(1.1, 1.5) / support;
    Draw made{problem("corner",
                      [&](X x) {
                        Term total = 1 + squares(1, n_, x) -
                                     fall * square(sum(first, first + support - 1, x));
                        for (int i = 1; i <= width; ++i) {
                          for (int j = 1; j < i; ++j) {
                            if (!is_in(i) || !is_in(j)) total += between(0, 4) * x(i) * x(j);
                          }
                        }
                        return total;
                      }),
              0.99};
    made.problem.lower = start_;
    made.problem.upper = repeated(n_, {1});
    return made;
  }

  Draw quartic() {
    const int count = 1 + static_cast<int>(between(0, 3));
    const double constant = between(0, 1) < 0.5 ? 0 : 1;
    return {problem("quartic",
                    [&](X x) {
                      return constant + chain(x, count + 1) + sum(1, count, [&](int i) {
                               return power(mixed(x, i) - nth(centre_, i), 4);
                             });
                    }),
            constant + 1e-4};
  }

  /// The last variable is unused.
  Draw redundant() {
    const double constant = between(0, 1) < 0.5 ? 0 : 1;
    const double bend = between(0, 1) < 0.5 ? 0 : 0.3;
    return {problem("redundant",
                    [&](X x) {
                      return constant + squares(1, (n_ - 2) / 2, [&](int k) {
                               const int i = (2 * k) - 1;
                               return x(i) + 2 * x(i + 1) - bend * square(x(i + 2)) - x(i + 2) / 2 -
                                      nth(centre_, i);
                             });
                    }),
            constant + 1e-4};
  }

  /// The centre meets every hinge, with room to spare.
  Draw hinge() {
    const double constant = spread(1e-2, 1e2);
    const int curved = between(0, 1) < 0.5 ? 0 : n_ / 2;
    return {problem("hinge",
                    [&](X x) {
                      return constant + chain(x, n_ - curved + 1) + squares(1, 2 * n_, [&](int) {
                               Term excess = -between(0.05, 0.5);
                               for (int k = 0; k < 3; ++k) {
                                 const int i = 1 + static_cast<int>(between(0, n_ - curved));
                                 excess += between(-1, 1) * (x(i) - nth(centre_, i));
                               }
                               return (excess + abs(excess)) / 2;
                             });
                    }),
            constant * (1 + 1e-4)};
  }

  Draw tail() {
    start_[0] = between(0.5, 2);
    const double constant = between(0, 1) < 0.5 ? 0 : 1;
    const double kind = between(0, 3);
    return {problem("tail",
                    [&](X x) {
                      const Term u = x(1);
                      const Term gain = kind < 1   ? exp(-u)
                                        : kind < 2 ? exp(-square(u))
                                                   : 1 / (1 + square(u));
                      return constant + gain + chain(x, 2);
                    }),
            std::nullopt,
            {0}};
  }

  /// Only the difference of the first two variables separates, so their sum has a minimum.
  Draw separable() {
    start_ = repeated(n_, {0});
    return {problem("separable",
                    [&](X x) {
                      const auto rest = [&](int i) { return i <= 2 ? x(1) + x(2) : x(i); };
                      return sum(2, n_,
                                 [&](int i) {
                                   const Term z = rest(i) + rest(i + 1) / 2;
                                   return between(1, 3) * softplus(z) + softplus(-z);
                                 }) +
                             sum(1, 3,
                                 [&](int) { return softplus(between(0.5, 2) * (x(2) - x(1))); });
                    }),
            std::nullopt,
            {0, 1}};
  }

  /// The frequencies of the features fall as those of words do.
  Draw logistic() {
    start_ = repeated(n_, {0});
    return {problem("logistic",
                    [&](X x) {
                      return 0.05 * squares(1, n_, x) + sum(1, n_, [&](int) {
                               Term z = 0;
                               double truth = between(-2, 2);
                               for (int k = 0; k < 8; ++k) {
                                 const auto i = static_cast<int>(spread(1, n_ + 1));
                                 z += x(i);
                                 truth += nth(centre_, i);
                               }
                               return softplus(truth > 0 ? -z : z);
                             });
                    }),
            unbounded};
  }

  Draw sheet() {
    const auto rows = static_cast<int>(std::sqrt(n_));
    start_ = repeated(rows * rows, {0});
    const double h = 1.0 / (rows + 1);
    const double load = between(1, 2);
    const double phase = between(0, 6);
    return {problem("sheet",
                    [&](X x) {
                      const auto u = [&](int i, int j) {
                        return j < 1 || j > rows ? Term(0) : x(((i - 1) * rows) + j);
                      };
                      return sum(0, ((rows + 1) * (rows + 1)) - 1, [&](int k) {
                        const int i = k / (rows + 1);
                        const int j = k % (rows + 1);
                        const Term stretch =
                            square(u(i + 1, j) - u(i, j)) + square(u(i, j + 1) - u(i, j));
                        return stretch / 2 + square(stretch) / (h * h) -
                               h * h * (load + std::sin(phase + (5 * h * i) + (3 * h * j))) *
                                   u(i, j);
                      });
                    }),
            unbounded};
  }

  Draw valley() {
    const int width = std::min(n_, 8);
    const Numbers u = numbers(-1, 1);
    const double squared_length = std::inner_product(u.begin(), u.begin() + width, u.begin(), 0.0);
    return {problem("valley", [&](X x) {
      const auto error = [&](int i) { return x(i) - nth(centre_, i); };
      const Term along = sum(1, width, [&](int i) { return nth(u, i) * error(i); });
      return exp(along) + chain(x, width + 1) + squares(1, width, [&](int i) {
               return error(i) - nth(u, i) / squared_length * along;
             });
    })};
  }

  /// The weights of the last class are 0.
  Draw softmax() {
    const int features = std::min(n_ / 2, 6);
    start_ = repeated(n_, {0});
    return {problem("softmax", [&](X x) {
      return chain(x, (2 * features) + 1) + sum(1, 30, [&](int) {
               std::array<Term, 3> z{0.0, 0.0, 0.0};
               std::array<double, 3> truth{};
               for (int k = 1; k <= 2 * features; k += 2) {
                 const double feature = between(-2, 2);
                 z[0] += feature * x(k), truth[0] += feature * nth(centre_, k);
                 z[1] += feature * x(k + 1), truth[1] += feature * nth(centre_, k + 1);
               }
               const Term top = larger(larger(z[0], z[1]), z[2]);
               const auto label = std::ranges::max_element(truth) - truth.begin();
               return log(exp(z[0] - top) + exp(z[1] - top) + exp(z[2] - top)) + top -
                      z.at(static_cast<std::size_t>(label));
             });
    })};
  }

  Draw limit() {
    const bool is_rational = between(0, 1) < 0.5;
    start_[0] = between(1, 3), start_[1] = between(0.2, 2);
    return {problem("limit", [&](X x) {
      return chain(x, is_rational ? 3 : 4) + squares(0, 19, [&](int i) {
               const double t = i / 4.0;
               return is_rational ? x(1) * t / (abs(x(2)) + t) - t
                                  : x(1) * exp(-x(2) * t) + x(3) + t;
             });
    })};
  }

 private:
  static Term larger(Term a, Term b) { return (a + b + abs(a - b)) / 2; }

  double between(double low, double high) {
    return low + ((high - low) * std::ldexp(static_cast<double>(engine_()), -32));
  }
  /// Uniform in the logarithm.
  double spread(double low, double high) { return low * std::pow(high / low, between(0, 1)); }
  Numbers numbers(double low, double high) {
    Numbers all(static_cast<std::size_t>(n_));
    std::ranges::generate(all, [&] { return between(low, high); });
    return all;
  }

  static Term softplus(Term z) { return (z + abs(z)) / 2 + log(1 + exp(-abs(z))); }

  /// Variable i, with a share of the error in the last one.
  Term mixed(X x, int i) { return x(i) + between(-0.1, 0.1) * (x(n_) - nth(centre_, n_)); }

  /// A quadratic in the variables from `first` on, which is least at the centre, and 0 there.
  Term chain(X x, int first) {
    const auto error = [&](int i) { return i > n_ ? Term(0) : x(i) - nth(centre_, i); };
    return sum(first, n_, [&](int i) {
      return spread(1e-2, 1) * square(error(i)) + square(error(i) - error(i + 1));
    });
  }

  Problem problem(const char* name, const std::function<Term(X)>& body) const {
    return {name, Formula(static_cast<int>(start_.size()), body), start_};
  }

  int n_;
  std::mt19937 engine_;
  Numbers centre_;
  Numbers start_ = numbers(-2, 2);
};

}  // namespace

Draw draw(Family family, int size, unsigned seed) {
  constexpr std::array makers{&Drawing::inflection, &Drawing::saddle,  &Drawing::buckling,
                              &Drawing::corner,     &Drawing::quartic, &Drawing::redundant,
                              &Drawing::hinge,      &Drawing::tail,    &Drawing::separable,
                              &Drawing::logistic,   &Drawing::sheet,   &Drawing::valley,
                              &Drawing::softmax,    &Drawing::limit};
  Drawing drawing(size, seed);
  return (drawing.*makers.at(static_cast<std::size_t>(family)))();
}

}  // namespace corpus
