#include "covey/os/mpi_hardware.hpp"

#include <dirent.h>
#include <unistd.h>

#include <memory>
#include <string_view>

#include "covey/base/text.hpp"

namespace covey::os {

std::optional<std::string> special_mpi_hardware() {
    // xpmem and knem copy between processes, and lean on the same memory hooks as RDMA.
    for (const char* path : {"/dev/nvidiactl", "/dev/kfd", "/dev/dxg", "/dev/dri/renderD128",
                             "/dev/kgni0", "/dev/xpmem", "/dev/knem"}) {
        if (::access(path, F_OK) == 0) return path;
    }
    // These folders exist, empty, wherever their driver is loaded.
    for (const char* path : {"/sys/class/infiniband", "/sys/class/cxi", "/sys/class/bxi"}) {
        const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path), ::closedir);
        while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
            const std::string_view name = static_cast<const char*>(entry->d_name);
            if (!name.starts_with('.')) return concat(path, '/', name);
        }
    }
    return std::nullopt;
}

}  // namespace covey::os
