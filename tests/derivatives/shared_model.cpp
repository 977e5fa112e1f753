#include "derivatives/shared_model.hpp"

descent::Dual<Eigen::VectorXd> shared_model(const descent::DualParameters<Eigen::VectorXd>& x) {
  return x.prod();
}
