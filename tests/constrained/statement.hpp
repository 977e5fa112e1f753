// How the problems are written down.
#pragma once

#include <cmath>
#include <random>

#include "constrained/problem.hpp"

namespace constrained {

/// The same numbers under every standard library.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  double between(double low, double high) {
    return low + ((high - low) * (static_cast<double>(engine_()) + 0.5) / 0x1p32);
  }
  /// Uniform in the logarithm.
  double spread(double low, double high) { return low * std::pow(high / low, between(0, 1)); }
  bool chance(double probability) { return between(0, 1) < probability; }
  double sign() { return chance(0.5) ? 1 : -1; }
  std::size_t below(std::size_t count) { return engine_() % count; }
  Numbers numbers(std::size_t count, double low, double high) {
    Numbers all(count);
    for (double& number : all) number = between(low, high);
    return all;
  }

 private:
  std::mt19937 engine_;
};

/// A problem while its formulas are being recorded.
struct Statement {
  /// Takes the next variable.
  Term variable(double first, double lower = -unlimited, double upper = unlimited);
  Terms variables(const Numbers& first, double lower = -unlimited, double upper = unlimited);

  void between(Term c, double lower, double upper);
  void equal_to(Term c, double value) { between(c, value, value); }
  void at_least(Term c, double lower) { between(c, lower, unlimited); }
  void at_most(Term c, double upper) { between(c, -unlimited, upper); }

  Terms x{};  ///< as many as the problem will take
  Numbers start{};
  Limits bounds{};
  Term f;
  Terms constraints{};
  Limits limits{};
  Kind kind = Kind::nonconvex;
  std::optional<double> least{};
};

enum class Variant : std::uint8_t {
  plain,
  redundant,  ///< with multiples of some constraints, and sums of others
  scaled,     ///< each variable in a unit from 1e-3 to 1e3, and f and each constraint 1e-4 to 1e4
};

struct Definition {
  std::string name;
  std::size_t size;
  std::function<void(Statement&, Random&)> write;
  Variant variant = Variant::plain;
  unsigned seed = 0;
};

/// Every other line of published.txt.
std::vector<Definition> published(Half half);

/// The halves have the same families and sizes, and differ in their seeds.
std::vector<Definition> families(Half half);

}  // namespace constrained
