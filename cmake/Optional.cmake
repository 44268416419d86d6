# Dependencies that a build can do without. CMake's own searches stop the whole configuration at
# one that is only half installed, so each is first tried in a project of its own.
#
# optional/NAME.cmake finds one or fails. It sets `libraries`, perhaps `includes`, and the text of a
# small `program` that uses them.

# Sets `CONVOLT_HAS_<name>` to whether that program builds. If it doesn't, says `otherwise` and why.
# Only success is cached, so that what is installed later is found.
function(convolt_try_dependency name otherwise)
  if(CONVOLT_HAS_${name})
    return()
  endif()
  set(folder ${PROJECT_BINARY_DIR}/optional/${name})
  file(REMOVE_RECURSE ${folder})

  # All that steers a compiler or a search.
  get_cmake_property(variables VARIABLES)
  set(tools "(CXX|CUDA)_(COMPILER|HOST_COMPILER|FLAGS|ARCHITECTURES)|EXE_LINKER_FLAGS|MAKE_PROGRAM")
  set(places "TOOLCHAIN_FILE|SYSROOT|(PREFIX|INCLUDE|LIBRARY|PROGRAM|IGNORE)_PATH")
  set(searches "CMAKE_(DISABLE_FIND|FIND_ROOT|FIND_USE)_")
  set(packages "CUDAToolkit_ROOT|CUDNN_|DNNL_|hwy_|MPI|NCCL_|OpenMP_")
  list(FILTER variables INCLUDE REGEX "^(CMAKE_(${tools}|${places})$|${searches}|${packages})")
  set(settings "")
  foreach(variable ${variables})
    string(APPEND settings "set(${variable} [==[${${variable}}]==] CACHE STRING \"\")\n")
  endforeach()
  file(WRITE ${folder}/settings.cmake "${settings}")

  execute_process(
    COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/optional -B ${folder}
            -G ${CMAKE_GENERATOR} -C ${folder}/settings.cmake -D dependency=${name}
    RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(NOT failed)
    execute_process(COMMAND ${CMAKE_COMMAND} --build ${folder}
      RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  endif()
  if(failed)
    file(WRITE ${folder}.log "${log}")
    message(STATUS "${otherwise}. ${folder}.log says what is wrong")
  else()
    file(REMOVE ${folder}.log)
    set(CONVOLT_HAS_${name} ON CACHE INTERNAL "")
  endif()
endfunction()
