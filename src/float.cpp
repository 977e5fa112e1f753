// The half of descent::compiled for float: see descent/support/compiled.hpp.

#define DESCENT_INSTANTIATE float
#include "descent/descent.hpp"
