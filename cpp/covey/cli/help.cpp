#include "covey/cli/help.hpp"

#include <array>

#include "covey/base/error.hpp"
#include "covey/cli/mistakes.hpp"
#include "covey/cli/terminal.hpp"
#include "covey/client/directory.hpp"

namespace covey::cli {
namespace {

constexpr std::size_t command_column = 22;
constexpr std::size_t flag_column = 34;

std::string help_line(std::string_view left, std::string_view right, std::size_t column) {
    auto line = concat("  ", left);
    if (line.size() + 2 > column) return concat(line, '\n', std::string(column, ' '), right, '\n');
    line.resize(column, ' ');
    return concat(line, right, '\n');
}

std::string heading(std::string_view title) {
    return concat('\n', styled(concat(title, ':'), Style::bold), '\n');
}

std::string command_lines(const std::vector<const Command*>& commands) {
    std::string text = heading("Commands");
    for (const Command* row : commands) text += help_line(row->name, row->summary, command_column);
    return text;
}

std::string flag_line(const Flag& flag) {
    std::vector<std::string> names;
    for (const auto name : split(flag.names, ' ')) names.push_back(with_dashes(name));
    return help_line(concat(join(names, ", "), flag.values.empty() ? "" : " ", flag.values),
                     flag.help, flag_column);
}

// Only names that need no quotes, since bash inserts an offer as it is.
std::vector<std::string> session_offers() {
    std::vector<std::string> offers;
    for (auto& session : client::list_sessions()) {
        if (quoted_for_shell(printable(session.name)) == session.name) {
            offers.push_back(std::move(session.name));
        }
    }
    return offers;
}

// What may follow these words. Nothing lets the shell offer files.
std::vector<std::string> completions(std::span<const std::string> words, bool wants_flag) {
    std::vector<std::string> offers;
    if (!words.empty() && words.front() == "help") words = words.subspan(1);
    if (words.empty()) {
        if (wants_flag) return {"--help", "--version"};
        for (const Command* row : all_commands()) {
            if (row->name.find(' ') == std::string_view::npos) offers.emplace_back(row->name);
        }
        return offers;
    }
    const Command* command = take_command(words);
    if (command == nullptr) return offers;
    // bash makes a word of the equals sign in --flag=value.
    if (!words.empty() && words.back() == "=") words = words.first(words.size() - 1);
    if (wants_flag) {
        for (const auto& group : flags_of(*command)) {
            for (const auto& flag : group.flags) {
                if (flag.help.empty()) continue;
                for (const auto name : split(flag.names, ' ')) offers.push_back(with_dashes(name));
            }
        }
    } else if (words.empty() && command->name == "stop") {
        return session_offers();
    } else if (words.empty()) {
        for (const Command* row : commands_under(command->name)) {
            offers.emplace_back(row->name.substr(command->name.size() + 1));
        }
    } else if (const std::string_view last = words.back(); last.starts_with('-')) {
        if (const Flag* flag = find_flag(*command, last.substr(last.starts_with("--") ? 2 : 1))) {
            if (is_spelled(*flag, "session")) return session_offers();
            for (const auto choice : choices_of(*flag)) offers.emplace_back(choice);
        }
    }
    return offers;
}

int complete(Invocation& invocation) {
    const std::span<const std::string> words = invocation.operands;
    if (invocation.find("words") == nullptr) {
        if (!words.empty() && words.front() != "bash") {
            fail(Code::invalid_argument, "completion is for bash, not ", quote(words.front()),
                 "; zsh can use it after bashcompinit");
        }
        print(R"sh(_covey() {
    COMPREPLY=($(command covey completion --words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -o bashdefault -F _covey covey
)sh");
    } else if (!words.empty()) {
        // Straight after --flag= the equals sign is the last word, and the value is empty.
        const bool at_value = words.back() == "=";
        const auto begun = at_value ? std::string() : words.back();
        for (const auto& offer :
             completions(words.first(words.size() - 1), begun.starts_with('-'))) {
            if (offer.starts_with(begun)) print(offer + '\n');
        }
    }
    return 0;
}

int explain(Invocation& invocation) {
    std::span<const std::string> words = invocation.operands;
    if (words.empty()) {
        print_overview();
    } else if (const Command* command = take_command(words)) {
        if (!words.empty() && !commands_under(command->name).empty()) {
            refuse_command(words.front(), command->name);
        }
        print_help(*command);
    } else {
        refuse_command(words.front());
    }
    return 0;
}

constexpr std::array completion_rows{Flag{"words", "", ""}};

constexpr std::array help_command_rows{
    Command{"completion", "[SHELL...]", "print the script that makes bash complete covey's words",
            "eval \"$(covey completion bash)\"", 0, completion_rows, complete},
    Command{"help", "[COMMAND...]", "explain a command", "covey help run", 0, {}, explain},
};

}  // namespace

Commands help_commands() { return help_command_rows; }

void print_overview() {
    print(concat("Usage: covey COMMAND [options]\n\nRun parallel jobs, and look into them.\n",
                 command_lines(all_commands()), heading("Example"),
                 "  covey run -n 4 ./simulation input.toml\n\n"
                 "'covey COMMAND --help' explains a command, and 'covey --version' gives the "
                 "version.\n"));
}

void print_help(const Command& command) {
    std::string summary(command.summary);
    summary[0] = static_cast<char>(summary[0] - 'a' + 'A');
    auto text =
        concat("Usage: covey ", command.name, " [options]", command.operands.empty() ? "" : " ",
               command.operands, "\n\n", summary, ".\n");
    if (const auto under = commands_under(command.name); !under.empty()) {
        text += command_lines(under);
    }
    std::string_view title;
    for (const auto& group : flags_of(command)) {
        if (group.title != title) text += heading(title = group.title);
        for (const auto& flag : group.flags) {
            if (!flag.help.empty()) text += flag_line(flag);
        }
    }
    print(concat(text, heading("Example"), "  ", command.example,
                 "\n\nEvery option takes one dash or two.\n"));
}

void print_version() { print("covey " COVEY_VERSION "\n"); }

}  // namespace covey::cli
