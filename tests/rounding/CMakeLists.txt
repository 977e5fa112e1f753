add_executable(rounding main.cpp)
target_link_libraries(rounding PRIVATE descent::descent descent_warnings)
# Compilers fuse a product into a sum only when they optimize.
target_compile_options(rounding PRIVATE "$<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O2;-ffp-contract=fast>")
add_test(NAME rounding COMMAND rounding)
