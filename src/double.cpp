// The half of descent::compiled for double: see descent/support/compiled.hpp.

#define DESCENT_INSTANTIATE double
#include "descent/descent.hpp"
