// The PMIx host: one libpmix server, and the jobs that it knows.
//
// libpmix serves the ranks, and calls the functions of requests.hpp for whatever reaches beyond
// this node. Those callbacks carry no context, so a process has one host.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "covey/pmix/agent_channel.hpp"
#include "covey/pmix/infos.hpp"
#include "covey/pmix/library.hpp"

namespace covey::pmix {

// How ranks' sockets reach libpmix, which expects to accept them itself.
struct Handover {
    bool (*is_ready)();  // once the server has started
    void (*give)(os::Descriptor socket);
};

// A job as registered with libpmix. A request in flight holds the namespaces that it names, since
// deregistering one frees the library's record of the request.
class Namespace {
public:
    Namespace(const Library& library, std::string name, int local_ranks, InfoList description);
    Namespace(const Namespace&) = delete;
    ~Namespace();

private:
    const Library& library_;
    std::string name_;
};

using Namespaces = std::vector<std::shared_ptr<Namespace>>;

class Host {
public:
    static Host& instance();

    // Serves until the agent goes, and then removes the files of the host and its jobs. libpmix's
    // threads run on, so the process must end without running destructors.
    void run(const std::string& folder, const std::vector<std::string>& libraries,
             Handover handover);

    AgentChannel& agent() { return agent_; }
    [[nodiscard]] const Library& library() const { return library_; }
    // Null unless the job is served here.
    [[nodiscard]] const jobs::Launch* launch_of(JobId job) const;
    // A member that is served here, to speak for all of them.
    [[nodiscard]] std::optional<ProcessName> local_member(std::span<const ProcessName> group) const;

    // Between its connecting and its finalizing.
    void set_active(ProcessName rank, bool active);
    [[nodiscard]] bool is_active(ProcessName rank) const { return active_.contains(rank); }
    // An active rank, by preference one whose job knows the namespace.
    [[nodiscard]] std::optional<ProcessName> active_rank_for(const std::string& nspace) const;

    // Registers those that are not yet known, for as long as the rank's job lasts. `then` gets
    // nothing if one is not a running job.
    void know(ProcessName rank, std::vector<std::string> nspaces,
              const std::function<void(std::optional<Namespaces>)>& then, Namespaces known = {});

private:
    struct Job {
        jobs::Launch launch;
        std::map<std::string, std::shared_ptr<Namespace>> namespaces;  // its own, and its peers'
    };

    Host();
    void note_last_jobs() noexcept;
    void note_shared_memory(const AddJob& job);
    void start_server(const std::string& folder);
    void handle(ToHost& message);
    void add_job(AddJob message);
    void remove_job(JobId id);
    [[nodiscard]] std::shared_ptr<Namespace> find_namespace(const std::string& name) const;

    AgentChannel agent_;
    Library library_;
    Handover handover_{};
    NodeId node_ = 0;
    std::map<JobId, Job> jobs_;
    std::map<JobId, std::string> shared_memory_folders_;
    std::map<std::string, std::weak_ptr<Namespace>> namespaces_;
    std::set<ProcessName> active_;
};

}  // namespace covey::pmix
