// One of the programs alone, such as -DPROGRAM='fit<Eigen::Vector2f>', for its flash and stack.

#include "programs.hpp"

int main() { return device::PROGRAM() ? 0 : 1; }
