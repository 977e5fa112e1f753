#pragma once

namespace bench {

// steps.cpp
void against_eigen();
void step_variants();
void threads();
void sparse_steps();

// simple_rules.cpp
void simple_rules();

// drivers.cpp
void drivers();
void two_variables();
void callbacks();

// training.cpp
void sparse_training();
void averaging();
void streams();

// checkpoints.cpp
void checkpoints();

}  // namespace bench
