# One library a folder. Each may use only the folders before it.
set(layers base registry names mapping jobs wire control os client net pmix runtime cli)

set(below Boost::headers Threads::Threads)
foreach(layer IN LISTS layers)
  file(GLOB sources CONFIGURE_DEPENDS covey/${layer}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_library(covey_${layer} STATIC ${sources})
  target_include_directories(covey_${layer} PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(covey_${layer} PUBLIC ${below})
  set(below covey_${layer})
endforeach()
add_library(covey_all ALIAS ${below})

# Each folder of programs/ is one executable.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(GLOB programs CONFIGURE_DEPENDS programs/*/CMakeLists.txt)
foreach(program IN LISTS programs)
  cmake_path(GET program PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
