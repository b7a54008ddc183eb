// Diagnostics for whoever debugs covey. Silent until a driver installs a sink.
#pragma once

#include <cstdint>
#include <string_view>

#include "covey/base/text.hpp"

namespace covey {

enum class LogLevel : std::uint8_t { debug, info, warning, error, off };

struct LogSink {
    LogLevel level = LogLevel::off;
    void (*write)(LogLevel, std::string_view) = nullptr;
};

inline LogSink& log_sink() {
    static LogSink sink;
    return sink;
}

template <class... Parts>
void log(LogLevel level, const Parts&... parts) {
    if (level >= log_sink().level) log_sink().write(level, concat(parts...));
}

}  // namespace covey
