descent_require(nlohmann_json)

add_library(fine_tune_parts STATIC classifier.cpp safetensors.cpp)
target_link_libraries(fine_tune_parts PUBLIC example_support PRIVATE nlohmann_json::nlohmann_json)

# Left out of `all` and `demo`, because it needs a model to work on.
add_executable(fine_tune EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(fine_tune PRIVATE fine_tune_parts)
