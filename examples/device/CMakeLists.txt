# For the host. docs/devices.md has the command for a Cortex-M4, which adds board.cpp and board.ld.
add_executable(calibrate calibrate.cpp)
target_link_libraries(calibrate PRIVATE ${descent_library} descent_warnings)
