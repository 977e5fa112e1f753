# descent's side of the comparisons. Python loads it too.
add_library(derivatives_descent SHARED ours.cpp)
target_link_libraries(derivatives_descent PRIVATE descent::descent descent_warnings)
# The tape is found through thread-local storage. This makes that as quick as in a program.
target_compile_options(derivatives_descent PRIVATE -ftls-model=initial-exec)

add_library(derivatives_matrix_models MODULE matrix_models.cpp)
target_link_libraries(derivatives_matrix_models PRIVATE descent::descent descent_warnings)
target_compile_options(derivatives_matrix_models PRIVATE -ftls-model=initial-exec)

include(${PROJECT_SOURCE_DIR}/tests/corpus/library.cmake)
add_executable(derivatives_calls calls.cpp)
target_link_libraries(derivatives_calls PRIVATE bench_support descent_corpus)

add_library(derivatives_fit_bridge MODULE fit_bridge.cpp)
target_link_libraries(derivatives_fit_bridge PRIVATE descent::descent descent_warnings)

add_library(derivatives_race OBJECT main.cpp)
target_link_libraries(derivatives_race PUBLIC bench_support derivatives_descent)

set(DESCENT_AUTODIFF_PEERS "" CACHE PATH "A prefix that holds CppAD and Adept")
if(DESCENT_AUTODIFF_PEERS)
  add_executable(bench_derivatives peers.cpp)
  target_compile_options(bench_derivatives PRIVATE ${DESCENT_PEER_FLAGS} -DNDEBUG
    $<$<CXX_COMPILER_ID:GNU>:-w>)  # inside CppAD
  target_include_directories(bench_derivatives SYSTEM PRIVATE ${DESCENT_AUTODIFF_PEERS}/include)
  target_link_options(bench_derivatives PRIVATE
    -L${DESCENT_AUTODIFF_PEERS}/lib -Wl,-rpath,${DESCENT_AUTODIFF_PEERS}/lib)
  target_link_libraries(bench_derivatives PRIVATE derivatives_race adept cppad_lib)
endif()
