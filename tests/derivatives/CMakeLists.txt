file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
if(NOT DESCENT_QUICK_TESTS)
  descent_add_test(derivatives ${sources})
  return()
endif()

# Its simulations take most of a minute to run unoptimized.
list(REMOVE_ITEM sources differences_test.cpp)
add_library(derivatives_optimized OBJECT differences_test.cpp)
target_link_libraries(derivatives_optimized PRIVATE descent_test_support)

descent_add_test(derivatives ${sources})
target_link_libraries(derivatives_tests PRIVATE derivatives_optimized)
