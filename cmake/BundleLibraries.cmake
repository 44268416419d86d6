# Installs what `library` needs beyond a bare Linux into `library_dir`, if that is set, and the
# licences that the system's packages give for it into `licence_dir`.

cmake_path(ABSOLUTE_PATH licence_dir BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})

file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${library} RESOLVED_DEPENDENCIES_VAR needed
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|z)\\.so")

find_program(patchelf patchelf)
if(library_dir AND NOT patchelf)
  message(WARNING "Without patchelf, linking against the archive may need -Wl,-rpath-link")
endif()

foreach(file ${needed})
  cmake_path(GET file FILENAME soname)
  file(REAL_PATH ${file} real)
  if(library_dir)
    file(INSTALL ${real} DESTINATION ${CMAKE_INSTALL_PREFIX}/${library_dir} RENAME ${soname})
  endif()
  # A linker looks for what each of them needs along that one's own path.
  if(library_dir AND patchelf)
    set(copy $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/${library_dir}/${soname})
    execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN ${copy} COMMAND_ERROR_IS_FATAL ANY)
  endif()

  # A package may know the file by /lib, which is a link into /usr.
  string(REGEX REPLACE "^/usr" "*" pattern ${real})
  execute_process(COMMAND dpkg-query --search ${pattern} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX REPLACE ":.*" "" package "${owner}")
  if(package AND EXISTS /usr/share/doc/${package}/copyright)
    file(REAL_PATH /usr/share/doc/${package}/copyright licence)
    file(INSTALL ${licence} DESTINATION ${licence_dir} RENAME ${soname}.txt)
  else()
    message(WARNING "No licence was found for ${real}; add it before you pass the package on")
  endif()
endforeach()
