# Unoptimized, it takes longer to run than it takes to optimize.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
descent_add_test(solve OPTIMIZED ${sources})
