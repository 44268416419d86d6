add_executable(one_at_a_time one_at_a_time.cpp)
target_link_libraries(one_at_a_time PRIVATE Convolt::convolt)
