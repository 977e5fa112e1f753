// Runs LBFGS at its defaults on NIST's certified nonlinear fits, each from both of its starts.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <descent/descent.hpp>

#include "nist_fit.hpp"

int main(int argc, char** argv) try {
  std::string folder;
  bool differences = false;
  CLI::App app("Runs LBFGS on NIST's certified nonlinear fits.");
  app.add_option("folder", folder, "Holds Misra1a.dat and the 26 others")
      ->required()
      ->check(CLI::ExistingDirectory);
  app.add_flag("--finite-difference", differences, "In place of exact gradients");
  CLI11_PARSE(app, argc, argv);

  fmt::print("{:<10}{:>6}{:>13}{:>13}  {}\n", "fit", "start", "evaluations", "worst error", "stop");
  int solved = 0;
  for (const auto& [name, model] : nist::models<double>()) {
    const nist::Fit fit = nist::read_fit(folder, name);
    for (const int start : {0, 1}) {
      const auto solve = [&](const auto& f) {
        return descent::minimize(descent::LBFGS<Eigen::VectorXd>(), f, fit.parameters.col(start));
      };
      const auto result =
          differences ? solve(descent::finite_difference(fit)) : solve(descent::autodiff(fit));
      const double error =
          (result.x.cwiseQuotient(fit.parameters.col(2)).array() - 1).abs().maxCoeff();
      solved += error <= 1e-4 ? 1 : 0;
      fmt::print("{:<10}{:>6}{:>13}{:>13.1e}  {}{}\n", name, start + 1, result.evaluations, error,
                 to_string(result.stop), error <= 1e-4 ? "" : ", not solved");
    }
  }
  fmt::print("Solved {} of {}, with every parameter within 1e-4 of its certified value.\n", solved,
             2 * nist::models<double>().size());
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
