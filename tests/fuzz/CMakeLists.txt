# One program for each folder. Only tests/stress builds them, with clang; other builds describe them
# so that linters see them.

add_library(fuzz_driver OBJECT EXCLUDE_FROM_ALL blocks.cpp main.cpp)
target_link_libraries(fuzz_driver PUBLIC covey_base)
target_link_options(fuzz_driver INTERFACE -fsanitize=fuzzer)

foreach(folder decisions effects)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(fuzz_${folder} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzz_${folder} PRIVATE fuzz_driver)
endforeach()
target_link_libraries(fuzz_decisions PRIVATE simulation)
target_link_libraries(fuzz_effects PRIVATE covey_cli)
