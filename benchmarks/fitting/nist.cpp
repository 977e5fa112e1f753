// Runs least_squares at its defaults on NIST's certified fits, each from both of its starts.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <descent/descent.hpp>

#include "lbfgs/nist_fit.hpp"

namespace {

double worst_error(const Eigen::VectorXd& found, const Eigen::VectorXd& certified) {
  return (found.cwiseQuotient(certified).array() - 1).abs().maxCoeff<Eigen::PropagateNaN>();
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder;
  bool differences = false;
  CLI::App app("Runs least_squares on NIST's certified nonlinear fits.");
  app.add_option("folder", folder, "Holds Misra1a.dat and the 26 others")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_flag("--finite-difference", differences, "In place of exact Jacobians");
  CLI11_PARSE(app, argc, argv);

  fmt::print("{:<10}{:>6}{:>13}{:>12}{:>17}  {}\n", "fit", "start", "evaluations", "parameters",
             "standard errors", "stop");
  int solved = 0;
  int with_errors = 0;
  for (const auto& [name, model] : nist::models<double>()) {
    const nist::Fit fit = nist::read_fit(folder, name);
    const auto residuals = [&fit](const auto& b) { return fit.residuals(b); };
    for (const int start : {0, 1}) {
      const auto solve = [&](const auto& f) {
        return descent::least_squares(f, Eigen::VectorXd(fit.parameters.col(start)));
      };
      const auto result = differences ? solve(descent::finite_difference(residuals))
                                      : solve(descent::autodiff(residuals));
      const double in_parameters = worst_error(result.x, fit.parameters.col(2));
      const double in_errors = worst_error(result.standard_errors, fit.parameters.col(3));
      const bool is_solved = in_parameters <= 1e-4 && result.converged();
      solved += is_solved ? 1 : 0;
      with_errors += is_solved && in_errors <= 1e-3 ? 1 : 0;
      fmt::print("{:<10}{:>6}{:>13}{:>12.1e}{:>17.1e}  {}{}\n", name, start + 1, result.evaluations,
                 in_parameters, in_errors, to_string(result.stop), is_solved ? "" : ", not solved");
    }
  }
  fmt::print(
      "Solved {} of {}, converged with every parameter within 1e-4 of its certified value.\n"
      "In {} of them every standard error is within 1e-3 of its own.\n",
      solved, 2 * nist::models<double>().size(), with_errors);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
