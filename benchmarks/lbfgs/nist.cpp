// Runs LBFGS at its defaults on NIST's certified nonlinear fits, each from both of its starts.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <descent/descent.hpp>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <vector>

#include "nist_models.hpp"

namespace {

struct Fit {
  std::string name;
  Eigen::MatrixXd parameters;  ///< a column for each start, then the certified values
  double certified_sum = 0;
  std::vector<nist::Observation> data;

  template <class T>
  T operator()(const Eigen::VectorX<T>& b) const {
    const nist::Residual<T> residual = nist::models<T>().at(name);
    T sum = 0.0;
    for (const nist::Observation& observation : data) {
      const T r = residual(b, observation);
      sum += r * r;
    }
    return sum;
  }
};

/// Every file has its parameters from line 41 and its data from line 61.
Fit read_fit(const std::filesystem::path& folder, const std::string& name) {
  const std::filesystem::path path = folder / (name + ".dat");
  std::ifstream file(path);
  Fit fit{name, Eigen::MatrixXd(0, 3), 0, {}};
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    std::istringstream values(line.substr(line.find_first_of("=:") + 1));
    if (nist::Observation at; number > 60 && values >> at.y >> at.x) {
      values >> at.x2;
      fit.data.push_back(at);
    } else if (line.starts_with("Residual Sum of Squares")) {
      values >> fit.certified_sum;
    } else if (Eigen::RowVector3d row; number > 40 && values >> row[0] >> row[1] >> row[2]) {
      fit.parameters.conservativeResize(fit.parameters.rows() + 1, 3);
      fit.parameters.bottomRows(1) = row;
    }
  }
  if (fit.data.empty()) throw std::runtime_error("cannot read a fit from " + path.string());
  const double sum = fit(Eigen::VectorXd(fit.parameters.col(2)));
  if (std::abs(sum - fit.certified_sum) > (1e-6 * fit.certified_sum) + 1e-19) {
    throw std::runtime_error("the model misses the certified sum of squares of " + path.string());
  }
  return fit;
}

}  // namespace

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
    const Fit fit = read_fit(folder, name);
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
