#pragma once

#include "support/figure.hpp"

namespace support {

// Cuts each path that ends outside the panel's ranges where it last leaves them, and gives it an
// arrow there. Its later steps would only cross the picture again, or overflow gnuplot's numbers.
Panel cut_at_frame(Panel panel);

}  // namespace support
