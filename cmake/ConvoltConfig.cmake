# Defines Convolt::convolt. Its headers include no other project's, so there is nothing else to find.
include(${CMAKE_CURRENT_LIST_DIR}/ConvoltTargets.cmake)
