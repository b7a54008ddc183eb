add_executable(covey-topology main.cpp)
target_link_libraries(covey-topology PRIVATE covey_os covey_hwloc)
