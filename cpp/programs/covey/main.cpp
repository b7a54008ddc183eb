// The one executable: the command that users type, and the private roles that it starts.
#include "covey/cli/main.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "covey/runtime/outpost.hpp"
#include "covey/runtime/session.hpp"
#include "covey/runtime/shepherd.hpp"
#include "covey/runtime/stack_reader.hpp"

namespace {

// Otherwise the first socket opened would take the place of a closed stdout.
void fill_standard_descriptors() {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
        if (::fcntl(descriptor, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
    }
}

}  // namespace

int main(int count, char** words) {
    fill_standard_descriptors();
    std::vector<std::string> arguments(words, words + count);
    const std::string role = count == 2 ? arguments[1] : "";
    if (role == "_head") return covey::runtime::run_head();
    if (role == "_agent") return covey::runtime::run_agent();
    if (role == "_stacks") return covey::runtime::run_stack_reader();
    if (role == "_shepherd") {
        constexpr int agent_socket = 3;
        ::fcntl(agent_socket, F_SETFD, FD_CLOEXEC);
        covey::runtime::run_shepherd(covey::os::Descriptor(agent_socket));
    }
    return covey::cli::main(std::move(arguments));
}
