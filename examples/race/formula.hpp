#pragma once

#include <Eigen/Core>
#include <memory>
#include <string>

namespace race {

// A function of x, or of x and y, from text such as "x^2 + 10*y^2". Copies share one parser.
class Formula {
 public:
  // Throws std::invalid_argument, with a line that points to the mistake.
  explicit Formula(const std::string& text);

  [[nodiscard]] Eigen::Index variable_count() const;
  double operator()(const Eigen::VectorXd& point) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace race
