if(NOT DESCENT_BUILD_EXAMPLES)
  return()
endif()

descent_add_test(examples formula_test.cpp entrants_test.cpp fine_tune_test.cpp pictures_test.cpp)
target_link_libraries(examples_tests PRIVATE fine_tune_parts race_parts)

foreach(example IN LISTS descent_examples)
  add_test(NAME examples.${example}_help COMMAND ${example} --help)
  set_tests_properties(examples.${example}_help PROPERTIES PASS_REGULAR_EXPRESSION "-h, *--help")
endforeach()

add_test(NAME examples.race COMMAND race --function "-x^2/100 + Y**2" --optimizers GD --rates 0.1,1.1)
set_tests_properties(examples.race PROPERTIES PASS_REGULAR_EXPRESSION
  "rate 0.1 .*rate 1.1 \\(diverged\\).*Drew race.gif")
