# Tests in other languages than C++. One whose language or modules are missing is skipped.

enable_language(C)
set(examples ${PROJECT_SOURCE_DIR}/examples)

add_test(NAME c_example COMMAND from_c)
set_tests_properties(c_example PROPERTIES
  PASS_REGULAR_EXPRESSION "^maxima: 5 8 4\nexclusive or: 0 1 1 0\n$")

add_executable(promise_c_interface promise/c_interface.c)
target_compile_options(promise_c_interface PRIVATE -Werror=incompatible-pointer-types)
add_executable(promise_program promise/program.cpp)
foreach(program promise_c_interface promise_program)
  target_link_libraries(${program} PRIVATE Convolt::convolt)
endforeach()
add_test(NAME promise_c_interface COMMAND promise_c_interface)

# An interpreter can't load a library that was built with sanitizers.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" MATCHES "-fsanitize")
  return()
endif()

# Looked up again when the tests run, so that a virtual environment can be put on the PATH.
find_program(CONVOLT_PYTHON python3)
function(add_python_test name script)
  add_test(NAME ${name}
    COMMAND env python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/python/launch.py ${script} ${ARGN})
  set(variables
    PYTHONPATH=${examples}/python:${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/tasks
    XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache
    CONVOLT_LIBRARY=$<TARGET_FILE:convolt> CONVOLT_COMMAND=$<TARGET_FILE:convolt_cli>
    CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})
  if(TARGET convolt_mpi)
    # Two ranks, on this machine alone.
    list(APPEND variables "CONVOLT_MPIRUN=mpirun -n 2 --allow-run-as-root --oversubscribe"
      OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo)
  endif()
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${variables}")
endfunction()

if(CONVOLT_PYTHON)
  add_python_test(c_arguments ${CMAKE_CURRENT_SOURCE_DIR}/python/test_arguments.py)
  add_python_test(onnx_export ${CMAKE_CURRENT_SOURCE_DIR}/python/test_onnx.py numpy onnx onnxruntime)
  foreach(name conformance import random_graphs training zoo)
    add_python_test(onnx_${name} ${CMAKE_CURRENT_SOURCE_DIR}/onnx/test_${name}.py
      numpy onnx onnxruntime PIL)
  endforeach()
  add_python_test(tasks_boxes ${CMAKE_CURRENT_SOURCE_DIR}/tasks/test_boxes.py numpy PIL pycocotools)
  foreach(name crossed detect lists masks segment splits starting_weights)
    add_python_test(tasks_${name} ${CMAKE_CURRENT_SOURCE_DIR}/tasks/test_${name}.py
      numpy onnxruntime PIL)
  endforeach()
  foreach(name models runs)
    add_python_test(package_${name} ${CMAKE_CURRENT_SOURCE_DIR}/python/test_package_${name}.py
      convolt numpy PIL)
  endforeach()
  add_python_test(package_on_gpu ${CMAKE_CURRENT_SOURCE_DIR}/python/test_package_on_gpu.py
    convolt numpy onnx torch)
  add_python_test(hub ${CMAKE_CURRENT_SOURCE_DIR}/hub/test_hub.py numpy onnxruntime PIL)
  add_python_test(configuring ${CMAKE_CURRENT_SOURCE_DIR}/vendors/test_configuring.py)
  add_python_test(search_paths ${CMAKE_CURRENT_SOURCE_DIR}/package/test_search_paths.py)
  add_python_test(promise ${CMAKE_CURRENT_SOURCE_DIR}/promise/test_promise.py)
  add_python_test(docs ${CMAKE_CURRENT_SOURCE_DIR}/docs/test_docs.py)
  add_python_test(docs_in_python ${CMAKE_CURRENT_SOURCE_DIR}/docs/test_python_snippets.py
    convolt numpy onnxruntime PIL)
  add_python_test(numpy_example ${examples}/python/with_numpy.py numpy)
  add_python_test(pytorch_example ${examples}/python/with_pytorch.py torch)
  set_tests_properties(numpy_example PROPERTIES PASS_REGULAR_EXPRESSION "^100 of 100 are right\n$")
endif()

find_program(CONVOLT_JULIA julia)
if(CONVOLT_JULIA)
  add_test(NAME julia_example COMMAND ${CONVOLT_JULIA} ${examples}/dropout.jl $<TARGET_FILE:convolt>)
  set_tests_properties(julia_example PROPERTIES PASS_REGULAR_EXPRESSION
    "doubled: true.*mask: true.*new: true.*rate = 0.5, seed = 42, position = 2.*error: convolt_")
endif()
