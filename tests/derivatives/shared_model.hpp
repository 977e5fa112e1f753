#pragma once

#include <Eigen/Core>
#include <descent/derivatives/autodiff.hpp>

/// The product of the entries, computed in a shared library.
#if defined(__GNUC__) && !defined(_WIN32)
__attribute__((visibility("default")))
#endif
descent::Dual<Eigen::VectorXd> shared_model(const descent::DualParameters<Eigen::VectorXd>& x);
