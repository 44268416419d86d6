find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(convolt_cli ${sources})
set_target_properties(convolt_cli PROPERTIES OUTPUT_NAME convolt)
target_link_libraries(convolt_cli PRIVATE
  Convolt::convolt CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)

# The parser runs once, and is slow to optimise.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O0)
convolt_group_sources(convolt_cli)
