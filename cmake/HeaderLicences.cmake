# Installs the licences of the header-only libraries that are compiled in.
function(convolt_install_header_licences folder)
  foreach(package libcli11-dev libprotozero-dev nlohmann-json3-dev)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION ${folder} RENAME ${package}.txt
      OPTIONAL)
  endforeach()
endfunction()
