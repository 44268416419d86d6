# Most of a small file's compile time goes on the standard library's headers and templates. So with
# CMAKE_UNITY_BUILD, which the presets set, the files of a folder are compiled several at a time.

# Files that register kernels all give their private parts the same names, and Highway's files
# include themselves.
set(CONVOLT_COMPILED_SINGLY "/src/backends/(cpu|cuda/kernels)/")

# Groups the target's C++ files by folder. A large folder makes two groups.
function(convolt_group_sources target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  get_target_property(base ${target} SOURCE_DIR)
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${base} NORMALIZE)
    if(source MATCHES ${CONVOLT_COMPILED_SINGLY} OR NOT source MATCHES "\\.cpp$")
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET source FILENAME name)
    file(RELATIVE_PATH group ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/.. ${folder})
    file(GLOB neighbours ${folder}/*.cpp)
    list(LENGTH neighbours count)
    if(count GREATER 16 AND name STRGREATER "i")
      string(APPEND group 2)
    endif()
    # Clang's analyser takes included files for source code only if it sees this word.
    string(MAKE_C_IDENTIFIER UnifiedSource_${group} group)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()
