#include <descent/least_squares.hpp>

#include "internals/models.hpp"
#include "support/catch.hpp"

namespace wrong_jacobian_test {
namespace {

TEST_CASE("A fit notices a column of the wrong sign, even if that drives it to a bound") {
  const auto residuals = models::dynamic_residuals<double>(models::Fit::wrong, 16);
  for (const double lower : {-100.0, -2.0}) {
    const auto fit = descent::least_squares(residuals, models::start<Eigen::VectorXd>(7),
                                            {.bounds = {lower, 100}});
    CAPTURE(lower, fit.stop, fit.x[0]);
    CHECK_FALSE(fit.converged());
    CHECK(fit.wrong_column == 0);
  }
}

}  // namespace
}  // namespace wrong_jacobian_test
