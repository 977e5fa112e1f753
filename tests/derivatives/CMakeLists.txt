# On Windows the model is linked statically, so that the program need not find a DLL.
if(UNIX)
  set(linkage SHARED)
else()
  set(linkage STATIC)
endif()
add_library(derivatives_model ${linkage} shared_model.cpp)
target_include_directories(derivatives_model PRIVATE ..)
target_link_libraries(derivatives_model PRIVATE descent::descent descent_warnings)
target_compile_options(derivatives_model PRIVATE ${descent_unoptimized_if_quick})
set_target_properties(derivatives_model PROPERTIES
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
set(libraries derivatives_model)
if(DESCENT_QUICK_TESTS)
  # Its simulations take most of a minute to run unoptimized.
  list(REMOVE_ITEM sources differences_test.cpp)
  add_library(derivatives_optimized OBJECT differences_test.cpp)
  target_link_libraries(derivatives_optimized PRIVATE descent_test_support)
  list(APPEND libraries derivatives_optimized)
endif()

descent_add_test(derivatives ${sources})
target_link_libraries(derivatives_tests PRIVATE ${libraries})

if(UNIX AND NOT EMSCRIPTEN)
  add_library(derivatives_plugin MODULE plugin_model.cpp)
  target_link_libraries(derivatives_plugin PRIVATE descent::descent descent_warnings)
  target_compile_options(derivatives_plugin PRIVATE ${descent_unoptimized_if_quick})
  add_dependencies(derivatives_tests derivatives_plugin)
  target_link_libraries(derivatives_tests PRIVATE ${CMAKE_DL_LIBS})
  target_compile_definitions(derivatives_tests PRIVATE
    DESCENT_TEST_PLUGIN="$<TARGET_FILE:derivatives_plugin>")
endif()
