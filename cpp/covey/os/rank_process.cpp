#include "covey/os/rank_process.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "covey/base/limits.hpp"
#include "covey/jobs/status.hpp"
#include "covey/os/process.hpp"

namespace covey::os {
namespace {

namespace exit_status = jobs::exit_status;

enum class Step : std::uint8_t { none, descriptors, folder, binding, exec };

// Shared with the child until it execs, so the child allocates nothing.
struct Birth {
    const Program& program;
    const RankProcess& process;
    std::vector<char*> arguments;
    std::vector<char*> environment;
    std::vector<unsigned long> cpu_mask;
    rlimit open_files{};
    Step failed = Step::none;
    int error_number = 0;
};

Step become_rank(const Birth& birth) {
    ::setpgid(0, 0);
    for (int target = 0; const int source : birth.process.standard) {
        if (source != target && ::dup2(source, target) < 0) return Step::descriptors;
        ++target;
    }
    const int kept = birth.process.kept;
    if (kept >= 0 && ::fcntl(kept, F_SETFD, 0) != 0) return Step::descriptors;
    if (::chdir(birth.program.folder.c_str()) != 0) return Step::folder;
    const auto mask = std::span(birth.cpu_mask);
    if (!mask.empty() &&
        ::sched_setaffinity(0, mask.size_bytes(),
                            reinterpret_cast<const cpu_set_t*>(mask.data())) != 0) {
        return Step::binding;
    }
    ::setrlimit(RLIMIT_NOFILE, &birth.open_files);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    ::execve(birth.program.path.c_str(), birth.arguments.data(), birth.environment.data());
    return Step::exec;
}

int run_birth(void* shared) {
    auto& birth = *static_cast<Birth*>(shared);
    birth.failed = become_rank(birth);
    birth.error_number = errno;
    return exit_status::not_found;
}

std::string system_words(int error_number) { return std::generic_category().message(error_number); }

std::string first_bytes(const std::string& path) {
    std::string bytes(256, '\0');
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    bytes.resize(static_cast<std::size_t>(
        std::max<ssize_t>(0, ::read(file.get(), bytes.data(), bytes.size()))));
    return bytes;
}

StartError exec_failure(const Program& program, int error_number) {
    const auto prefix = concat("cannot run ", quote(program.path), ": ");
    if (error_number != ENOENT) {
        return {exit_status::not_executable, prefix + system_words(error_number)};
    }
    // The file itself was there a moment ago.
    const auto start = first_bytes(program.path);
    if (!start.starts_with("#!")) {
        return {exit_status::not_found,
                prefix + "its loader is missing; was it built for another system?"};
    }
    const auto line = start.substr(0, start.find('\n'));
    return {exit_status::not_found,
            concat(prefix, "the interpreter in ", quote(line), " is missing",
                   line.ends_with('\r') ? "; save the script with Unix line ends" : "")};
}

StartError birth_failure(const Birth& birth) {
    if (birth.failed == Step::exec) return exec_failure(birth.program, birth.error_number);
    const auto action = birth.failed == Step::folder    ? "enter " + quote(birth.program.folder)
                        : birth.failed == Step::binding ? "bind a rank to its CPUs"
                                                        : std::string("connect a rank's pipes");
    return {exit_status::own_failure,
            concat("cannot ", action, ": ", system_words(birth.error_number))};
}

// 0 if the file can be run, else why not.
int obstacle_to_running(const std::string& path) {
    struct stat facts{};
    if (::stat(path.c_str(), &facts) != 0) return errno;
    if (S_ISDIR(facts.st_mode)) return EISDIR;
    return ::access(path.c_str(), X_OK) == 0 ? 0 : ENOEXEC;
}

}  // namespace

Program find_program(const std::vector<std::string>& command, const std::string& folder,
                     std::string_view search_path) {
    if (::access(concat(folder, "/.").c_str(), X_OK) != 0) {
        const auto why = system_words(errno);
        throw StartError(exit_status::own_failure,
                         concat("cannot enter ", quote(folder), ": ", why));
    }
    const auto& name = command.at(0);
    const bool searched = name.find('/') == std::string::npos;
    auto places = searched ? split(search_path, ':') : std::vector<std::string_view>{};
    places.emplace_back();
    std::optional<StartError> unusable;
    for (const auto place : places) {
        const auto relative = place.empty() ? name : concat(place, '/', name);
        const auto path =
            relative.starts_with('/')
                ? relative
                : concat(folder, '/', relative.substr(relative.starts_with("./") ? 2 : 0));
        const int obstacle = obstacle_to_running(path);
        if (obstacle == 0) return {path, command, folder};
        const bool absent = obstacle == ENOENT || obstacle == ENOTDIR;
        if (unusable || absent || (searched && obstacle != ENOEXEC)) continue;
        unusable.emplace(exit_status::not_executable,
                         concat("cannot run ", quote(path), ": ",
                                obstacle == ENOEXEC ? "it is not executable; try chmod +x"
                                                    : system_words(obstacle)));
    }
    if (unusable) throw StartError(*unusable);
    throw StartError(exit_status::not_found,
                     concat("cannot find the program ", quote(name),
                            searched                ? " on PATH or in " + quote(folder)
                            : name.starts_with('/') ? std::string()
                                                    : " in " + quote(folder)));
}

pid_t start_rank(const Program& program, const RankProcess& process) {
    constexpr std::uint32_t word_bits = sizeof(unsigned long) * CHAR_BIT;
    Birth birth{program, process};
    for (const auto& word : program.arguments)
        birth.arguments.push_back(const_cast<char*>(word.c_str()));
    birth.arguments.push_back(nullptr);
    for (const auto entry : process.environment)
        birth.environment.push_back(const_cast<char*>(entry.data()));
    birth.environment.push_back(nullptr);
    for (const auto cpu : process.cpus) {
        birth.cpu_mask.resize(std::max<std::size_t>(birth.cpu_mask.size(), (cpu / word_bits) + 1));
        birth.cpu_mask[cpu / word_bits] |= 1UL << (cpu % word_bits);
    }
    ::getrlimit(RLIMIT_NOFILE, &birth.open_files);
    birth.open_files.rlim_cur =
        std::min<rlim_t>(process.open_file_limit, birth.open_files.rlim_max);

    alignas(16) static std::array<char, 64 * kibibyte> stack;
    const pid_t pid =
        ::clone(run_birth, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK | SIGCHLD, &birth);
    if (pid < 0) fail_to_start(errno, "another process");
    if (birth.failed == Step::none) return pid;
    wait_for(pid);

    // Like a shell, env and timeout, take a text file without "#!" for a shell script.
    constexpr std::string_view shell = "/bin/sh";
    if (birth.error_number == ENOEXEC && program.path != shell &&
        first_bytes(program.path).find('\0') == std::string::npos) {
        Program script{std::string(shell), program.arguments, program.folder};
        script.arguments.front() = program.path;
        script.arguments.insert(script.arguments.begin(), script.path);
        return start_rank(script, process);
    }
    throw birth_failure(birth);
}

std::optional<Pipe> make_terminal_pipe(std::uint16_t columns) {
    constexpr int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    Pipe pipe{Descriptor(::posix_openpt(flags))};
    if (!pipe.read_end || ::unlockpt(pipe.read_end.get()) != 0) return std::nullopt;
    pipe.write_end.reset(::ioctl(pipe.read_end.get(), TIOCGPTPEER, flags));
    termios modes{};
    if (!pipe.write_end || ::tcgetattr(pipe.write_end.get(), &modes) != 0) return std::nullopt;
    ::cfmakeraw(&modes);
    ::tcsetattr(pipe.write_end.get(), TCSANOW, &modes);
    const winsize size{.ws_row = 24, .ws_col = columns};
    ::ioctl(pipe.write_end.get(), TIOCSWINSZ, &size);
    return pipe;
}

}  // namespace covey::os
