add_executable(covey-pmix main.cpp handover.cpp)
target_link_libraries(covey-pmix PRIVATE covey_pmix)
# libpmix must find handover.cpp's functions before the C library's.
set_target_properties(covey-pmix PROPERTIES ENABLE_EXPORTS ON)
