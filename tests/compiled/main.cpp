// Runs each solver, checks its answer against the closed form, and prints its bits.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <descent/descent.hpp>
#include <type_traits>

namespace {

using Eigen::Index;

/// The objectives pass each operation through this, so that no flag can fuse or reorder two.
template <class T>
T kept(T value) {
  const volatile T stored = value;
  return stored;
}

/// By its bits, since -ffast-math assumes that every number is.
bool is_finite(double value) {
  return ((kept(std::bit_cast<std::uint64_t>(value)) >> 52U) & 0x7FFU) != 0x7FFU;
}

template <class T>
class Checks {
  using V = Eigen::VectorX<T>;

 public:
  /// Returns the number of wrong answers.
  int run() {
    minimize_without_constraints();
    minimize_with_a_constraint();
    fit_a_line();
    return failures_;
  }

 private:
  static constexpr bool is_float = std::is_same_v<T, float>;
  /// How near a converged run promises to be, relative to an entry or to 1.
  static constexpr double tolerance = is_float ? 1e-3 : 2e-6;
  /// More than the widest register holds, and a multiple of none.
  static constexpr Index size = 19;

  static double weight(Index i) { return static_cast<double>(1 << (i % 4)); }
  static double centre(Index i) { return static_cast<double>(i - 9) / 4; }

  /// Σ weight (x - centre)² / 2
  static T bowl(const V& x, V& g) {
    T value = 0;
    for (Index i = 0; i < size; ++i) {
      const T distance = kept(x[i] - static_cast<T>(centre(i)));
      g[i] = kept(static_cast<T>(weight(i)) * distance);
      value = kept(value + kept(g[i] * distance));
    }
    return value / 2;
  }

  static T sum(const V& x, V& g) {
    T value = 0;
    for (Index i = 0; i < size; ++i) {
      g[i] = 1;
      value = kept(value + x[i]);
    }
    return value;
  }

  static V filled(Index count, T value) {
    V x(count);
    for (Index i = 0; i < count; ++i) x[i] = value;
    return x;
  }

  void check(const char* name, double found, double expected) {
    const bool is_right = is_finite(found) && std::abs(found - expected) <=
                                                  tolerance * (std::max)(1.0, std::abs(expected));
    std::printf("%s %s %a", is_float ? "float" : "double", name, found);
    if (!is_right) std::printf(" is wrong: %.9g, not %.9g", found, expected);
    std::printf("\n");
    failures_ += is_right ? 0 : 1;
  }

  template <class Expected>
  void check_each(const char* name, const V& found, Index count, const Expected& expected) {
    check(name, static_cast<double>(found.size()), static_cast<double>(count));
    for (Index i = 0; i < found.size(); ++i) check(name, found[i], expected(i));
  }

  template <class Expected>
  void check_run(const char* name, const descent::Result<V>& result, Index count,
                 const Expected& expected) {
    std::printf("%s: %s, %lld evaluations, f = %a\n", name,
                result.converged() ? "converged" : "failed",
                static_cast<long long>(result.evaluations), static_cast<double>(result.value));
    failures_ += result.converged() ? 0 : 1;
    check_each(name, result.x, count, expected);
  }

  void minimize_without_constraints() {
    using descent::minimize;
    using LBFGS = descent::LBFGS<V>;
    const V start = filled(size, 1);
    check_run("LBFGS", minimize(LBFGS(), bowl, start), size, centre);
    check_run("bounded LBFGS", minimize(LBFGS(), bowl, start, {.bounds = {-1, 1.5}}), size,
              [](Index i) { return std::clamp(centre(i), -1.0, 1.5); });
    check_run("LBFGS with l1", minimize(LBFGS({.l1 = 1.5}), bowl, start), size, [](Index i) {
      return std::copysign((std::max)(std::abs(centre(i)) - (1.5 / weight(i)), 0.0), centre(i));
    });
    check_run("Adam", minimize(descent::Adam<V>({.learning_rate = 0.05}), bowl, start), size,
              centre);
    check_run(
        "automatic rate",
        minimize(descent::GradientDescent<V>({.learning_rate = descent::automatic}), bowl, start),
        size, centre);
    check_each("standard_errors", descent::standard_errors(bowl, start), size,
               [](Index i) { return 1 / std::sqrt(weight(i)); });
  }

  /// The centres add up to 0, so a sum of 4 moves each entry by the multiplier over its weight.
  void minimize_with_a_constraint() {
    double give = 0;
    for (Index i = 0; i < size; ++i) give += 1 / weight(i);
    const auto result = descent::minimize(
        descent::LBFGS<V>(), descent::subject_to(bowl, descent::constraint::at_least(sum, 4)),
        filled(size, 1));
    check_run("subject_to", result, size,
              [&](Index i) { return centre(i) + (4 / give / weight(i)); });
    check_each("multiplier", result.multipliers, 1, [&](Index /*i*/) { return 4 / give; });
  }

  /// Five points at t = -2 to 2 on the line 1 + 2t, of which the middle one is 5 too high.
  static V misses(const V& p) {
    V r(5);
    for (Index i = 0; i < 5; ++i) {
      const auto t = static_cast<T>(i - 2);
      r[i] = kept(kept(p[0] + kept(p[1] * t)) - kept(1 + (2 * t) + (i == 2 ? T{5} : T{0})));
    }
    return r;
  }

  static void line(const V& p, V& r, Eigen::MatrixX<T>& jacobian) {
    r = misses(p);
    jacobian.resize(5, 2);
    for (Index i = 0; i < 5; ++i) {
      jacobian(i, 0) = 1;
      jacobian(i, 1) = static_cast<T>(i - 2);
    }
  }

  void fit_a_line() {
    const V start = filled(2, -3);
    // The squares add up to 20, over 3 degrees of freedom, and J'J is diag(5, 10).
    const auto check_fit = [&](const char* name, const descent::FitResult<V>& fit) {
      check_run(name, fit, 2, [](Index /*j*/) { return 2.0; });
      check_each(name, fit.standard_errors, 2,
                 [](Index j) { return std::sqrt(20.0 / 3 / (j == 0 ? 5 : 10)); });
    };
    check_fit("fit by hand", descent::least_squares(line, start));
    check_fit("fit by differences",
              descent::least_squares(descent::finite_difference(misses), start));
    // The outlier pulls with a force of 1, which the four others share.
    check_run("robust fit", descent::least_squares(line, start, {.loss = descent::loss::huber(1)}),
              2, [](Index j) { return j == 0 ? 1.25 : 2; });
  }

  int failures_ = 0;
};

}  // namespace

int main() {
  int failures = Checks<float>().run();
  failures += Checks<double>().run();
  return failures == 0 ? 0 : 1;
}
