foreach(example dropout one_at_a_time pooling ten_lines word_model)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE Convolt::convolt)
endforeach()
