file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
descent_add_test(fitting ${sources})
target_compile_options(fitting_tests PRIVATE ${descent_unoptimized})
set_target_properties(fitting_tests PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
