#include "covey/cli/job_flags.hpp"

#include <array>
#include <cstdlib>

#include "covey/base/error.hpp"
#include "covey/os/process.hpp"
#include "covey/os/settings.hpp"

namespace covey::cli {
namespace {

std::string absolute_folder(const Given& given) {
    if (given.value.empty()) given.refuse("a folder");
    if (given.value.starts_with('/')) return given.value;
    return concat(os::working_directory(), '/', given.value);
}

std::string assignment(const Given& given, std::string_view prefix = "") {
    if (given.value.empty()) given.refuse("a name before the value");
    return concat(prefix, given.value, '=', given.second);
}

// Ranks get the caller's variables anyway, but naming one keeps it even if it is tied to this node.
void export_variable(RunOptions& options, const Given& given) {
    const std::string_view text = given.value;
    if (text.empty() || text.starts_with('=')) given.refuse("NAME or NAME=VALUE");
    auto& env = options.spec.apps.back().env;
    if (text.find('=') != std::string_view::npos) {
        env.emplace_back(text);
    } else if (const char* value = std::getenv(given.value.c_str()); value != nullptr) {
        env.push_back(concat(text, '=', value));
    }
}

void choose_input(RunOptions& options, const Given& given) {
    auto& input = options.spec.input;
    const auto word = lower(given.value);
    const auto rank = parse_number<Rank>(word);
    if (word != "none" && word != "all" && (!rank || *rank >= ProcessName::any)) {
        given.refuse("a rank, 'all' or 'none'");
    }
    input.kind = word == "none" ? jobs::InputKind::none : jobs::InputKind::stream;
    input.rank = word == "all" ? ProcessName::any : rank.value_or(0);
}

// As for mpirun and timeout(1), 0 means no limit.
void limit_time(RunOptions& options, const Given& given) {
    const double seconds = given.seconds();
    options.spec.timeout_seconds = seconds > 0 ? std::optional(seconds) : std::nullopt;
}

constexpr std::array program_rows{
    Flag{"n np c", "N", "how many ranks run it",
         [](RunOptions& options, const Given& given) {
             if (parse_number<double>(given.value) > mapping::max_ranks) {
                 given.refuse(concat("a whole number within the limit of ", mapping::max_ranks));
             }
             options.spec.mapping.apps.back().ranks = given.count();
         }},
    Flag{"x", "NAME[=VALUE]", "pass on a variable, or set it", export_variable},
    Flag{"env", "NAME VALUE", "set a variable",
         [](RunOptions& options, const Given& given) {
             options.spec.apps.back().env.push_back(assignment(given));
         }},
    Flag{"wdir wd", "DIR", "start it in this folder",
         [](RunOptions& options, const Given& given) {
             options.spec.apps.back().cwd = absolute_folder(given);
         }},
};

constexpr std::array job_rows{
    Flag{"genv", "NAME VALUE", "set a variable for every program"},
    Flag{"mca gmca omca", "NAME VALUE", "set a parameter of the Open MPI library"},
    Flag{"pmixmca gpmixmca", "NAME VALUE", "set a parameter of the ranks' PMIx library"},
    Flag{"stdin", "N|all|none", "which rank reads standard input", choose_input},
    Flag{"output-dir", "DIR", "write each rank's output to files in this folder",
         [](RunOptions& options, const Given& given) {
             options.spec.output_dir = absolute_folder(given);
         }},
    Flag{"timeout", "SECONDS", "stop the job after this long, with status 124", limit_time},
    Flag{"grace", "SECONDS", "how long ranks have to end before SIGKILL",
         [](RunOptions& options, const Given& given) {
             options.spec.grace_seconds = given.seconds();
         }},
    Flag{"on-failure", "stop|continue", "whether the other ranks run on when one fails",
         [](RunOptions& options, const Given& given) {
             options.spec.continue_on_failure = given.choice("stop continue") == 1;
         }},
    Flag{"disable-auto-cleanup", "", "",
         [](RunOptions& options, const Given&) { options.spec.continue_on_failure = true; }},
    Flag{"mpi", "auto|pmix|pmi|none", "which wire-up the ranks are offered",
         [](RunOptions& options, const Given& given) {
             options.spec.mpi = static_cast<jobs::Mpi>(given.choice("auto pmix pmi none"));
         }},
    Flag{"name", "NAME", "the job's name, in place of the program's",
         [](RunOptions& options, const Given& given) {
             if (given.value.empty()) given.refuse("a name");
             options.spec.name = given.value;
         }},
    // These ask for what covey always does.
    Flag{"allow-run-as-root", "", ""},
    Flag{"genvall envall", "", ""},
};

constexpr std::array foreground_rows{
    Flag{"l tag-output prepend-rank", "", "begin each line of output with its rank",
         [](RunOptions& options, const Given&) { options.tag_output = true; }},
    Flag{"report-bindings", "", "show each rank's node and CPUs before it starts",
         [](RunOptions& options, const Given&) { options.report_bindings = true; }},
    Flag{"q quiet", "", "leave out notices; failures are still reported",
         [](RunOptions& options, const Given&) { options.quiet = true; }},
};

constexpr std::array launcher_rows{
    Flag{"launcher bootstrap", "auto|local|ssh|slurm", "how to reach the nodes",
         [](RunOptions& options, const Given& given) {
             constexpr std::string_view launchers = "auto local ssh slurm";
             const bool hydras_local = given.value == "fork";
             options.session.launcher =
                 hydras_local ? "local" : split(launchers, ' ')[given.choice(launchers)];
         }},
};

std::vector<std::string> variables_for_every_app(const Invocation& invocation) {
    std::vector<std::string> env;
    for (const auto& [flag, prefix] :
         {std::pair{"genv", ""}, {"mca", "OMPI_MCA_"}, {"pmixmca", "PMIX_MCA_"}}) {
        for (const Given* given : invocation.all(flag)) env.push_back(assignment(*given, prefix));
    }
    return env;
}

}  // namespace

Flags program_flags() { return program_rows; }
Flags job_flags() { return job_rows; }
Flags foreground_flags() { return foreground_rows; }
Flags launcher_flags() { return launcher_rows; }

void complete_spec(Invocation& invocation) {
    auto& spec = invocation.options.spec;
    spec.environment = os::environment_block();
    const auto shared = variables_for_every_app(invocation);
    for (auto& app : spec.apps) {
        if (app.cwd.empty()) app.cwd = os::working_directory();
        app.env.insert(app.env.begin(), shared.begin(), shared.end());
    }
    if (invocation.find("grace") == nullptr) spec.grace_seconds = os::settings().seconds("grace");
    if (const auto limit = os::variable("MPIEXEC_TIMEOUT");
        limit && invocation.find("timeout") == nullptr) {
        limit_time(invocation.options, {.flag = "MPIEXEC_TIMEOUT", .value = *limit});
    }
}

}  // namespace covey::cli
