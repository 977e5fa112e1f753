descent_add_test(checkpoint callback_test.cpp checkpoint_test.cpp data_test.cpp layout_test.cpp
  property_test.cpp resume_test.cpp safety_test.cpp state_test.cpp versions_test.cpp)
find_package(ZLIB REQUIRED)  # an independent CRC-32
target_link_libraries(checkpoint_tests PRIVATE ZLIB::ZLIB)

if(DESCENT_BUILD_FUZZER)
  add_executable(checkpoint_fuzzer fuzzer.cpp)
  target_include_directories(checkpoint_fuzzer PRIVATE ..)
  target_link_libraries(checkpoint_fuzzer PRIVATE descent::descent descent_warnings ZLIB::ZLIB)
  set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
  target_compile_options(checkpoint_fuzzer PRIVATE ${sanitizers})
  target_link_options(checkpoint_fuzzer PRIVATE ${sanitizers})
endif()
