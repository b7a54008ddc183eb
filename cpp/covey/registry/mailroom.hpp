// Holds a transaction's notices until it commits, and then pushes them within each watcher's
// credit. A notice is encoded once, however many get it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "covey/registry/watch.hpp"

namespace covey::registry {

class Mailroom {
public:
    explicit Mailroom(Outbox& outbox) : outbox_(outbox) {}

    // Throws invalid_argument if the notice would not fit in a message.
    Watcher::Parcel wrap(const Notice& notice);
    Watcher::Parcel wrap_again(std::string_view encoded);
    [[nodiscard]] std::string_view contents(const Watcher::Parcel& parcel) const {
        return std::string_view(notices_).substr(parcel.offset, parcel.size);
    }
    void stage(Watcher& watcher, const Watcher::Parcel& parcel);
    void stage_for_all(const Watch& watch, const Watcher::Parcel& parcel);

    // Returns the watchers that ran out of credit. They have been told.
    std::vector<Watcher*> send();
    void discard();

private:
    bool send_to(Watcher& watcher);
    void add_to_push(const Watcher& watcher, std::string_view notice);
    void finish_push(const Watcher& watcher);

    Outbox& outbox_;
    std::string notices_;
    std::vector<Watcher*> addressees_;
    std::string push_;
};

}  // namespace covey::registry
