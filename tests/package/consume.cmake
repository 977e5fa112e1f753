function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(configure source binary)
  run("${CMAKE_COMMAND}" -S "${source}" -B "${binary}" -G "${GENERATOR}" --no-warn-unused-cli
    "-DCMAKE_CXX_COMPILER=${COMPILER}" "-DCMAKE_CXX_FLAGS=${FLAGS}" "-DEigen3_DIR=${EIGEN_PACKAGE}"
    ${ARGN})
endfunction()

file(REMOVE_RECURSE "${WORK}")
unset(ENV{CMAKE_BUILD_TYPE})

if(WAY STREQUAL "find_package")
  configure("${SOURCE}" "${WORK}/descent" -DDESCENT_BUILD_TESTS=OFF -DDESCENT_BUILD_EXAMPLES=OFF
    "-DFETCHCONTENT_SOURCE_DIR_DESCENT_EIGEN=${EIGEN_HEADERS}")
  run("${CMAKE_COMMAND}" --install "${WORK}/descent" --prefix "${WORK}/before-move")
  file(RENAME "${WORK}/before-move" "${WORK}/prefix")
endif()

# The local copy of Eigen's headers stands in for the download.
configure("${CMAKE_CURRENT_LIST_DIR}/consumer" "${WORK}/build" -DWAY=${WAY}
  -DLIBRARY=${LIBRARY} -DPROGRAM=${PROGRAM}
  "-DDESCENT_SOURCE=${SOURCE}" "-DCMAKE_PREFIX_PATH=${WORK}/prefix" "-DEIGEN_HEADERS=${EIGEN_HEADERS}"
  "-DFETCHCONTENT_SOURCE_DIR_DESCENT_EIGEN=${EIGEN_HEADERS}")
run("${CMAKE_COMMAND}" --build "${WORK}/build")
run("${CMAKE_COMMAND}" --build "${WORK}/build" --target check)

file(GLOB_RECURSE archives "${WORK}/*descent_compiled.a" "${WORK}/*descent_compiled.lib")
if(LIBRARY STREQUAL "compiled" AND NOT archives)
  message(FATAL_ERROR "descent::compiled was not built")
elseif(archives AND NOT LIBRARY STREQUAL "compiled")
  message(FATAL_ERROR "descent::compiled was built, though nothing links it: ${archives}")
endif()

run("${CMAKE_COMMAND}" --install "${WORK}/build" --prefix "${WORK}/consumer-prefix")
if(EXISTS "${WORK}/consumer-prefix")
  message(FATAL_ERROR "descent added files to its parent's installation")
endif()
