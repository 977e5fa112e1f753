file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
descent_add_test(fitting ${sources})
target_compile_options(fitting_tests PRIVATE ${descent_unoptimized})
