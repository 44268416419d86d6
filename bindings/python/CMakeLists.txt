# The package `convolt`. pip builds it through scikit-build-core, and the tests where Python has
# nanobind.

find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT nanobind_folder AND NOT SKBUILD)
  message(STATUS "Building without the Python package, which needs Python's headers and nanobind")
  return()
endif()
set(nanobind_DIR ${nanobind_folder})  # Never a cached one, since pip's is new for each build.
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(convolt_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN convolt
  arrays.cpp gil.cpp gpu_output.cpp module.cpp)
get_target_property(nanobind_library convolt_python LINK_LIBRARIES)
target_compile_options(${nanobind_library} PRIVATE -w)  # Its source isn't held to our warnings.
target_link_libraries(convolt_python PRIVATE convolt_setup)

# With PYTHONPATH=BUILD/python, the package works where it was built.
set(package ${PROJECT_BINARY_DIR}/python/convolt)
set_target_properties(convolt_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS convolt/*.py)
foreach(file ${files} ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

if(SKBUILD)
  include(Wheel.cmake)
endif()
