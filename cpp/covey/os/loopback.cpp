#include "covey/os/loopback.hpp"

#include <dirent.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <memory>
#include <vector>

#include "covey/base/limits.hpp"

namespace covey::os {
namespace {

// About a million sockets.
constexpr std::size_t max_socket_table_bytes = 160 * mebibyte;

std::optional<LoopbackPeer> peer_by_netlink(const sockaddr_in& near, const sockaddr_in& far) {
    const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
    struct {
        nlmsghdr header;
        inet_diag_req_v2 body;
    } question{};
    question.header.nlmsg_len = sizeof question;
    question.header.nlmsg_type = SOCK_DIAG_BY_FAMILY;
    question.header.nlmsg_flags = NLM_F_REQUEST;
    question.body.sdiag_family = AF_INET;
    question.body.sdiag_protocol = IPPROTO_TCP;
    question.body.idiag_states = ~0U;
    question.body.id = {.idiag_sport = far.sin_port,
                        .idiag_dport = near.sin_port,
                        .idiag_src = {far.sin_addr.s_addr},
                        .idiag_dst = {near.sin_addr.s_addr},
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}};
    struct {
        nlmsghdr header;
        inet_diag_msg body;
    } answer{};
    if (!kernel || ::send(kernel.get(), &question, sizeof question, 0) < 0 ||
        ::recv(kernel.get(), &answer, sizeof answer, MSG_DONTWAIT) != sizeof answer ||
        answer.header.nlmsg_type != SOCK_DIAG_BY_FAMILY ||
        answer.body.id.idiag_dport != near.sin_port) {  // else it found a listener on that port
        return std::nullopt;
    }
    return LoopbackPeer{.user = answer.body.idiag_uid, .inode = answer.body.idiag_inode};
}

// For kernels and sandboxes that lack the netlink query.
std::optional<LoopbackPeer> peer_by_table(const sockaddr_in& near, const sockaddr_in& far) {
    std::array<char, 32> ends{};
    (void)std::snprintf(ends.data(), ends.size(), " %08X:%04X %08X:%04X ", far.sin_addr.s_addr,
                        ntohs(far.sin_port), near.sin_addr.s_addr, ntohs(near.sin_port));
    const auto table = read_file("/proc/net/tcp", max_socket_table_bytes);
    const auto start = table.find(ends.data());
    if (start == std::string::npos) return std::nullopt;
    auto columns =
        split(std::string_view(table).substr(start, table.find('\n', start) - start), ' ');
    std::erase(columns, "");
    constexpr std::size_t user_column = 6;
    constexpr std::size_t inode_column = 8;
    if (columns.size() <= inode_column) return std::nullopt;
    const auto user = parse_number<uid_t>(columns[user_column]);
    const auto inode = parse_number<std::uint64_t>(columns[inode_column]);
    if (!user || !inode) return std::nullopt;
    return LoopbackPeer{.user = *user, .inode = *inode};
}

// Highest first, since the process and the socket that are sought are new.
std::vector<int> numbered_entries(const std::string& path) {
    std::vector<int> numbers;
    const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
    while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
        const auto number = parse_number<int>(static_cast<const char*>(entry->d_name));
        if (number) numbers.push_back(*number);
    }
    std::ranges::sort(numbers, std::greater{});
    return numbers;
}

}  // namespace

std::optional<LoopbackListener> listen_loopback() {
    Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!socket && (errno == EMFILE || errno == ENFILE)) fail_errno("cannot listen for MPI ranks");
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* general = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (!socket || ::bind(socket.get(), general, size) != 0 ||
        ::listen(socket.get(), SOMAXCONN) != 0 ||
        ::getsockname(socket.get(), general, &size) != 0) {
        return std::nullopt;
    }
    return LoopbackListener{.socket = std::move(socket), .port = ntohs(address.sin_port)};
}

std::optional<LoopbackPeer> loopback_peer(int socket) {
    sockaddr_in near{};
    sockaddr_in far{};
    socklen_t size = sizeof near;
    if (::getsockname(socket, reinterpret_cast<sockaddr*>(&near), &size) != 0 ||
        ::getpeername(socket, reinterpret_cast<sockaddr*>(&far), &size) != 0) {
        return std::nullopt;
    }
    auto peer = peer_by_netlink(near, far);
    if (!peer) peer = peer_by_table(near, far);
    // A socket that its process has closed has no inode, and passes for root's.
    return peer && peer->inode != 0 ? peer : std::nullopt;
}

std::optional<pid_t> process_holding_socket(std::uint64_t inode) {
    const auto wanted = concat("socket:[", inode, ']');
    std::array<char, 64> target{};
    for (const int process : numbered_entries("/proc")) {
        const auto folder = concat("/proc/", process, "/fd/");
        for (const int number : numbered_entries(folder)) {
            const auto size =
                ::readlink(concat(folder, number).c_str(), target.data(), target.size());
            if (size > 0 && wanted == std::string_view(target.data(), target.data() + size)) {
                return process;
            }
        }
    }
    return std::nullopt;
}

}  // namespace covey::os
