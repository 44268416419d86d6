find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

# How options become a network, which the Python package does in the same way.
set(setup progress_bar.cpp setup.cpp text.cpp)
add_library(convolt_setup STATIC ${setup})
target_include_directories(convolt_setup INTERFACE .)
target_link_libraries(convolt_setup PUBLIC Convolt::convolt fmt::fmt)
convolt_group_sources(convolt_setup)

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM sources ${setup})
add_executable(convolt_cli ${sources})
set_target_properties(convolt_cli PROPERTIES OUTPUT_NAME convolt)
target_link_libraries(convolt_cli PRIVATE convolt_setup CLI11::CLI11 nlohmann_json::nlohmann_json)

# The parser runs once, and is slow to optimise.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
convolt_group_sources(convolt_cli)
