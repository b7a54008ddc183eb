add_executable(covey main.cpp)
target_link_libraries(covey PRIVATE covey_cli)
