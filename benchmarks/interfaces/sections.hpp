#pragma once

namespace bench {

// steps.cpp
void against_eigen();
void step_variants();
void threads();
void sparse_steps();

// drivers.cpp
void drivers();
void checkpoints();

}  // namespace bench
