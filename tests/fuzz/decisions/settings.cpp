// Settings files, variables and arguments. The input's first letter says which it is.
#include "covey/base/settings.hpp"

#include "../fuzz.hpp"

namespace covey::fuzz {
namespace {

void run_settings(std::string_view input) {
    if (input.empty()) return;
    const auto text = input.substr(1);
    Settings settings;
    if (input.front() == 'v') {
        settings.apply_variable(text);
    } else if (const auto equals = text.find('=');
               input.front() == 'a' && equals != std::string_view::npos) {
        settings.apply_argument(text.substr(0, equals), text.substr(equals + 1));
    } else {
        settings.apply_file(Layer::user_file, "file", text);
    }
    for (const auto& [row, value, layer, source] : settings.all()) {
        if (layer == Layer::built_in) continue;
        if (row->type == SettingType::seconds) {
            const double seconds = settings.seconds(row->name);
            require(seconds >= 0 && seconds <= 1e9, "seconds fit a clock");
        }
        if (row->type == SettingType::count) static_cast<void>(settings.count(row->name));
        // As the head passes its settings on to agents.
        Settings copy;
        const Setting& given = settings.get(row->name);
        unrefused([&] { copy.apply_argument(given.row->name, given.value); });
        require(copy.text(row->name) == value, "a value comes back from its plain spelling");
    }
}

Seeds settings_seeds() {
    Seeds seeds{
        "f\xef\xbb\xbf# mine\r\n[covey]\r\nGrace = 2.5 # short\r\nremote_shell = \"ssh -x\"\r\n",
        "fconnect\xc2\xa0= Yes\n; note\nretries=3\n", "vCOVEY_LOG_LEVEL=Debug"};
    const Settings defaults;
    for (const auto& setting : defaults.all()) {
        for (const char way : {'a', 'f'}) {
            seeds.push_back(concat(way, setting.row->name, '=', setting.value));
        }
    }
    return seeds;
}

const bool settings_added = add_target({"settings", run_settings, settings_seeds});

}  // namespace
}  // namespace covey::fuzz
