find_package(GTest REQUIRED)

# Optimising the tests themselves takes far longer than it saves.
add_compile_options(-O0)

# One program for each folder, which tests the library of the same name.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(layer IN LISTS entries)
  if(TARGET covey_${layer})
    file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cpp)
    add_executable(${layer}_tests ${sources})
    target_link_libraries(${layer}_tests PRIVATE covey_${layer} GTest::gtest_main)
    add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
  endif()
endforeach()

add_executable(simulated_agent ../benchmarks/simulated_agent.cpp)
target_link_libraries(simulated_agent PRIVATE covey_os)
