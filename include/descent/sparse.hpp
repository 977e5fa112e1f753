#pragma once

// Fits and constraints with sparse Jacobians. It is apart from descent.hpp, as Eigen/Sparse is from
// Eigen/Dense.

#include "descent/derivatives.hpp"
#include "descent/derivatives/sparse_autodiff.hpp"
#include "descent/least_squares.hpp"
#include "descent/solvers/constraints/sparse_hessian.hpp"
#include "descent/solvers/sparse_fit/sparse_form.hpp"
