find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE covey_client)
if(SKBUILD)
  install(TARGETS _core DESTINATION covey)
endif()
