#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "covey/net/signals.hpp"
#include "covey/os/signals.hpp"
#include "covey/runtime/session.hpp"

namespace covey::runtime {
namespace {

constexpr int creator_socket = 3;

// Reads no further than that frame, since the Hello behind it belongs to the link.
wire::SessionOptions read_session_options() {
    const auto fill = [](void* bytes, std::size_t size) {
        if (TEMP_FAILURE_RETRY(::recv(creator_socket, bytes, size, MSG_WAITALL)) !=
            static_cast<ssize_t>(size)) {
            fail(Code::system, "the session's options did not arrive");
        }
    };
    std::uint32_t length = 0;
    fill(&length, sizeof length);
    if (length > 64 * mebibyte) fail(Code::invalid_argument, "the session's options are too large");
    std::string bytes(length, '\0');
    fill(bytes.data(), length);
    return decode<wire::SessionOptions>(bytes);
}

}  // namespace

int run_head() {
    const std::vector<int> endings{SIGTERM, SIGINT, SIGHUP};
    os::block_signals(endings);
    // The socket itself stays open until this process exits, so that to its creator the end of
    // file means that the session's processes and files are gone.
    ::fcntl(creator_socket, F_SETFD, FD_CLOEXEC);
    std::optional<Session> session;
    bool detached = false;
    try {
        const auto options = read_session_options();
        detached = options.detach;
        session.emplace(options, creator_socket);
    } catch (const Error& error) {
        std::string frame;
        wire::append_frame(frame, wire::Greeting{.refusal = error});
        return os::write_all(creator_socket, frame) == 0 ? 0 : jobs::exit_status::own_failure;
    }

    auto& loop = session->loop();
    const net::Signals signals(loop, endings, [&](int, bool) { session->end_by_signal(); });
    os::Descriptor copy(::fcntl(creator_socket, F_DUPFD_CLOEXEC, 0));
    session->add_client(net::SocketLink::over(loop, std::move(copy)), [&] {
        if (!detached) session->end_without_owner();
    });
    loop.run();
    return 0;
}

}  // namespace covey::runtime
