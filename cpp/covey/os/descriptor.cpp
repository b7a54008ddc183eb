#include "covey/os/descriptor.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <system_error>

#include "covey/base/limits.hpp"

namespace covey::os {

void fail_with(int error_number, std::string_view action) {
    fail(Code::system, action, ": ", std::generic_category().message(error_number),
         error_number == EMFILE ? "; raise the limit with ulimit -n" : "");
}

void Descriptor::reset(int number) noexcept {
    if (number_ >= 0) ::close(number_);
    number_ = number;
}

Pipe make_pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail_errno("cannot make a pipe");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::pair<Descriptor, Descriptor> make_socket_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        fail_errno("cannot make a socket pair");
    }
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

void set_nonblocking(int descriptor) {
    if (::fcntl(descriptor, F_SETFL, O_NONBLOCK) != 0) fail_errno("cannot set up a descriptor");
}

int write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const auto written = ::write(descriptor, bytes.data(), bytes.size());
        if (written >= 0) {
            bytes.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno == EAGAIN) {
            pollfd room{descriptor, POLLOUT, 0};
            ::poll(&room, 1, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

std::string read_file(const std::string& path, std::size_t limit_bytes) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file && errno == ENOENT) fail(Code::not_found, "there is no file ", quote(path));
    if (!file) fail_errno("cannot open ", quote(path));
    std::string text;
    std::array<char, 16 * kibibyte> block;
    for (;;) {
        const auto size = ::read(file.get(), block.data(), block.size());
        if (size == 0) return text;
        if (size < 0 && errno == EINTR) continue;
        if (size < 0) fail_errno("cannot read ", quote(path));
        text.append(block.data(), static_cast<std::size_t>(size));
        // Only a file of some size pays for asking, so that a huge one is not read in vain.
        struct stat status{};
        const bool is_known = text.size() == block.size() && ::fstat(file.get(), &status) == 0;
        if (text.size() > limit_bytes ||
            (is_known && std::cmp_greater(status.st_size, limit_bytes))) {
            fail(Code::invalid_argument, quote(path), " is past the limit of ", limit_bytes,
                 " bytes; check that it is the right file");
        }
    }
}

}  // namespace covey::os
