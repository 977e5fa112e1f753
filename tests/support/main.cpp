#include <iostream>  // a Catch2 built against a newer libstdc++ leaves setting up std::cout to us

#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
