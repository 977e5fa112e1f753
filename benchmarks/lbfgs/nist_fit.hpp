#pragma once

#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "nist_models.hpp"

// One of NIST's fits, as read from its file.

namespace nist {

struct Fit {
  std::string name;
  Eigen::MatrixXd parameters;  ///< a column for each start, the certified values and errors
  double certified_sum = 0;
  std::vector<Observation> data;

  template <class T>
  [[nodiscard]] Eigen::VectorX<T> residuals(const Eigen::VectorX<T>& b) const {
    const Residual<T> residual = models<T>().at(name);
    Eigen::VectorX<T> r(data.size());
    for (Eigen::Index i = 0; const Observation& observation : data)
      r[i++] = residual(b, observation);
    return r;
  }

  /// The sum of squares.
  template <class T>
  T operator()(const Eigen::VectorX<T>& b) const {
    T sum = 0.0;
    for (const T& r : residuals(b)) sum += r * r;
    return sum;
  }
};

/// Every file has its parameters from line 41 and its data from line 61.
inline Fit read_fit(const std::filesystem::path& folder, const std::string& name) {
  const std::filesystem::path path = folder / (name + ".dat");
  std::ifstream file(path);
  Fit fit{name, Eigen::MatrixXd(0, 4), 0, {}};
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    std::istringstream values(line.substr(line.find_first_of("=:") + 1));
    if (Observation at; number > 60 && values >> at.y >> at.x) {
      values >> at.x2;
      fit.data.push_back(at);
    } else if (line.starts_with("Residual Sum of Squares")) {
      values >> fit.certified_sum;
    } else if (Eigen::RowVector4d row;
               number > 40 && values >> row[0] >> row[1] >> row[2] >> row[3]) {
      fit.parameters.conservativeResize(fit.parameters.rows() + 1, 4);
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

}  // namespace nist
