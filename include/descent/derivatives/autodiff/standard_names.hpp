#pragma once

#include <algorithm>

#include "descent/derivatives/autodiff/complex_functions.hpp"
#include "descent/derivatives/autodiff/functions.hpp"
#include "descent/derivatives/autodiff/piecewise.hpp"
#include "descent/derivatives/autodiff/special_functions.hpp"

// Makes a qualified call, such as std::sqrt(z), find the overloads for active numbers. The standard
// reserves its namespace, but has no other way: a qualified call does no lookup by argument, and
// its functions may not be specialized. Its own std::max, std::min and <complex> functions would
// accept these numbers and lose derivatives, and the others would give pages of errors. No overload
// here takes plain arguments alone.

// NOLINTBEGIN(bugprone-std-namespace-modification, misc-unused-using-decls)
namespace std {

#define DESCENT_AD ::descent::detail::ad
using DESCENT_AD::abs, DESCENT_AD::fabs, DESCENT_AD::max, DESCENT_AD::min, DESCENT_AD::fmax,
    DESCENT_AD::fmin, DESCENT_AD::fdim, DESCENT_AD::clamp, DESCENT_AD::copysign,
    DESCENT_AD::nextafter, DESCENT_AD::fmod, DESCENT_AD::remainder, DESCENT_AD::remquo,
    DESCENT_AD::modf, DESCENT_AD::ldexp, DESCENT_AD::scalbn, DESCENT_AD::scalbln, DESCENT_AD::frexp;
using DESCENT_AD::arg, DESCENT_AD::norm, DESCENT_AD::polar, DESCENT_AD::proj;
using DESCENT_AD::floor, DESCENT_AD::ceil, DESCENT_AD::trunc, DESCENT_AD::round, DESCENT_AD::rint,
    DESCENT_AD::nearbyint, DESCENT_AD::logb, DESCENT_AD::lround, DESCENT_AD::lrint,
    DESCENT_AD::llround, DESCENT_AD::llrint, DESCENT_AD::ilogb, DESCENT_AD::fpclassify,
    DESCENT_AD::signbit, DESCENT_AD::isnormal, DESCENT_AD::isnan, DESCENT_AD::isfinite,
    DESCENT_AD::isinf;
using DESCENT_AD::sqrt, DESCENT_AD::cbrt, DESCENT_AD::pow, DESCENT_AD::hypot, DESCENT_AD::exp,
    DESCENT_AD::exp2, DESCENT_AD::expm1, DESCENT_AD::log, DESCENT_AD::log2, DESCENT_AD::log10,
    DESCENT_AD::log1p, DESCENT_AD::sin, DESCENT_AD::cos, DESCENT_AD::tan, DESCENT_AD::asin,
    DESCENT_AD::acos, DESCENT_AD::atan, DESCENT_AD::atan2, DESCENT_AD::sinh, DESCENT_AD::cosh,
    DESCENT_AD::tanh, DESCENT_AD::asinh, DESCENT_AD::acosh, DESCENT_AD::atanh, DESCENT_AD::erf,
    DESCENT_AD::erfc, DESCENT_AD::lgamma, DESCENT_AD::tgamma, DESCENT_AD::fma, DESCENT_AD::lerp;
#ifdef __cpp_lib_math_special_functions
using DESCENT_AD::cyl_bessel_j, DESCENT_AD::cyl_neumann, DESCENT_AD::cyl_bessel_i,
    DESCENT_AD::cyl_bessel_k, DESCENT_AD::sph_bessel, DESCENT_AD::sph_neumann, DESCENT_AD::legendre,
    DESCENT_AD::hermite, DESCENT_AD::laguerre, DESCENT_AD::assoc_laguerre, DESCENT_AD::expint,
    DESCENT_AD::beta, DESCENT_AD::ellint_1, DESCENT_AD::ellint_2, DESCENT_AD::comp_ellint_1,
    DESCENT_AD::comp_ellint_2;
#endif
#undef DESCENT_AD

}  // namespace std
// NOLINTEND(bugprone-std-namespace-modification, misc-unused-using-decls)
