# Installs what `library` needs beyond a bare Linux into `library_dir`, and the licences that the
# system's packages give for it into `licence_dir`.

file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${library} RESOLVED_DEPENDENCIES_VAR needed
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|z)\\.so")

foreach(file ${needed})
  cmake_path(GET file FILENAME soname)
  file(REAL_PATH ${file} real)
  file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/${library_dir} RENAME ${soname})

  execute_process(COMMAND dpkg-query --search ${real} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX REPLACE ":.*" "" package "${owner}")
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    file(INSTALL ${licence} DESTINATION ${CMAKE_INSTALL_PREFIX}/${licence_dir} RENAME ${soname}.txt)
  else()
    message(WARNING "No licence was found for ${real}; add it before you pass the package on")
  endif()
endforeach()
