# The host's side of the comparisons in tests/device/run, which builds for the other platforms.

if(NOT UNIX)
  return()
endif()

foreach(source agreement.cpp "${PROJECT_SOURCE_DIR}/examples/device/calibrate.cpp")
  cmake_path(GET source STEM name)
  add_executable(device_${name} EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(device_${name} PRIVATE ${descent_library} descent_warnings)
  target_compile_options(device_${name} PRIVATE ${descent_unoptimized})
endforeach()
