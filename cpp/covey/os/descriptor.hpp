// File descriptors with one owner each. Every one that covey opens is close-on-exec.
#pragma once

#include <cerrno>
#include <string>
#include <string_view>
#include <utility>

#include "covey/base/error.hpp"

namespace covey::os {

// Throws Error(system): "<action>: <the system's words>", with a remedy where one is known.
[[noreturn]] void fail_with(int error_number, std::string_view action);

template <class... Parts>
[[noreturn]] void fail_errno(const Parts&... action) {
    const int error_number = errno;
    fail_with(error_number, concat(action...));
}

class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor&& other) noexcept {
        reset(other.release());
        return *this;
    }
    ~Descriptor() { reset(); }

    [[nodiscard]] int get() const { return number_; }
    explicit operator bool() const { return number_ >= 0; }
    int release() { return std::exchange(number_, -1); }
    void reset(int number = -1) noexcept;

private:
    int number_ = -1;
};

struct Pipe {
    Descriptor read_end;
    Descriptor write_end;
};

Pipe make_pipe();
std::pair<Descriptor, Descriptor> make_socket_pair();
void set_nonblocking(int descriptor);

// Waits for room if need be. Returns 0, or the errno that stopped it.
[[nodiscard]] int write_all(int descriptor, std::string_view bytes);

// A whole file. Throws not_found if it is missing, and invalid_argument if it is past the limit.
std::string read_file(const std::string& path, std::size_t limit_bytes);

}  // namespace covey::os
