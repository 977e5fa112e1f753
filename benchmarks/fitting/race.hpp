#pragma once

#include <vector>

// Plain arrays only: the peers are compiled for this CPU, and their Eigen must not meet ours.

namespace fitting {

using Numbers = std::vector<double>;

/// Noisy samples of Lorentzian peaks, each with a height, a centre and a width. A parameter that is
/// left over is a background.
struct [[gnu::visibility("default")]] Peaks {
  Peaks(int parameters, int points);

  /// Writes the residuals, and the Jacobian by columns or by rows. Either may be null.
  void evaluate(const double* p, double* r, double* jacobian, bool by_rows = false) const;

  int size;
  int rows;
  Numbers t;
  Numbers y;
  Numbers start;
};

/// The smallest problem, which solvers get at fixed sizes if they can take them.
inline constexpr int fixed_size = 3;
inline constexpr int fixed_rows = 20;

/// Each returns its estimates. `tolerance` is on the relative length of a step.
Numbers fit_descent(const Peaks& problem, bool to_rounding);
[[gnu::visibility("default")]] Numbers fit_ceres_qr(const Peaks& problem, double tolerance);
[[gnu::visibility("default")]] Numbers fit_ceres_cholesky(const Peaks& problem, double tolerance);
[[gnu::visibility("default")]] Numbers fit_tiny_solver(const Peaks& problem, double tolerance);
[[gnu::visibility("default")]] Numbers fit_minpack(const Peaks& problem, double tolerance);

}  // namespace fitting
