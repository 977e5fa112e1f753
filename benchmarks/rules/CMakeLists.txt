add_executable(bench_rules steps.cpp)
target_link_libraries(bench_rules PRIVATE bench_support)

find_package(ZLIB)
if(ZLIB_FOUND)
  set(examples ${PROJECT_SOURCE_DIR}/examples)
  add_executable(bench_rules_training problems.cpp training.cpp
    ${examples}/fashion_mnist/data.cpp ${examples}/fashion_mnist/network.cpp)
  target_include_directories(bench_rules_training PRIVATE ${examples})
  target_link_libraries(bench_rules_training PRIVATE bench_support ZLIB::ZLIB)
  # The flags are for the models' matrix products. GCC 12 then warns about its own AVX-512 header.
  target_compile_options(bench_rules_training PRIVATE
    -O3 -march=native $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
