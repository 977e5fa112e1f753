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
set_tests_properties(examples.race PROPERTIES RESOURCE_LOCK race_pictures PASS_REGULAR_EXPRESSION
  "rate 0.1 .*rate 1.1 \\(diverged\\).*Drew race.gif")

function(test_race_steps typed expected)
  add_test(NAME examples.race_steps_${typed} COMMAND race -f x^2 -o gd:1e-6 --steps ${typed})
  set_tests_properties(examples.race_steps_${typed} PROPERTIES
    PASS_REGULAR_EXPRESSION "${expected}" RESOURCE_LOCK race_pictures)
endfunction()
test_race_steps(010 "max_iterations +10 ")
test_race_steps(1e3 "max_iterations +1000 ")
test_race_steps(2.5 "--steps: .2.5. is not a whole number")
