# Runs the programs FIRST and SECOND. Both must succeed, and print the same.

foreach(program FIRST SECOND)
  execute_process(COMMAND ${EMULATOR} "${${program}}"
    RESULT_VARIABLE status OUTPUT_VARIABLE ${program}_output)
  if(NOT status EQUAL 0 OR NOT ${program}_output MATCHES "0x")
    message(FATAL_ERROR "${${program}} ended with ${status}:\n${${program}_output}")
  endif()
endforeach()

if(NOT FIRST_output STREQUAL SECOND_output)
  message(FATAL_ERROR "${FIRST} printed\n${FIRST_output}\nbut ${SECOND} printed\n${SECOND_output}")
endif()
