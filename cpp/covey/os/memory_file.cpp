#include "covey/os/memory_file.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include "covey/base/limits.hpp"
#include "covey/os/folders.hpp"

namespace covey::os {

Descriptor memory_file(std::string_view contents) {
    Descriptor file(::memfd_create("covey", MFD_CLOEXEC));
    if (!file) fail_errno("cannot make a file in memory");
    if (const int problem = write_all(file.get(), contents)) {
        fail_with(problem, "cannot write a file in memory");
    }
    return file;
}

std::string take_contents(int file) {
    ::lseek(file, 0, SEEK_SET);
    auto contents = read_rest(file, max_frame_bytes);
    if (!contents || ::ftruncate(file, 0) != 0) fail_errno("cannot read a file in memory");
    ::lseek(file, 0, SEEK_SET);
    return std::move(*contents);
}

}  // namespace covey::os
