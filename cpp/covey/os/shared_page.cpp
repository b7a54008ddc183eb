#include "covey/os/shared_page.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "covey/os/folders.hpp"

namespace covey::os {

// The page is allocated and sealed, so that touching it can never raise SIGBUS.
Descriptor make_page_file(const std::string& name) {
    if (!may_write_file_of(shared_page_bytes)) return {};  // the limit holds in memory too
    Descriptor file(::memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (!file || ::fallocate(file.get(), 0, 0, shared_page_bytes) != 0 ||
        ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
        return {};
    }
    return file;
}

// In a container of its own, the same numbers could stand for any file.
Descriptor open_page_file(pid_t holder, int descriptor, const std::string& name) {
    const auto path = concat("/proc/", holder, "/fd/", descriptor);
    std::array<char, 256> target{};
    if (::readlink(path.c_str(), target.data(), target.size() - 1) < 0 ||
        concat("/memfd:", name, " (deleted)") != target.data()) {
        return {};
    }
    return Descriptor(::open(path.c_str(), O_RDWR | O_CLOEXEC));
}

std::shared_ptr<void> map_page_bytes(int file) {
    const int seals = ::fcntl(file, F_GET_SEALS);
    struct stat facts{};
    if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || ::fstat(file, &facts) != 0 ||
        facts.st_size != shared_page_bytes) {
        return nullptr;
    }
    void* memory = ::mmap(nullptr, shared_page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED) return nullptr;
    return {memory, [](void* page) { ::munmap(page, shared_page_bytes); }};
}

}  // namespace covey::os
