#include "covey/registry/waits.hpp"

namespace covey::registry {

void Waits::begin(const Call& call, std::string_view segment, Tokens tokens, const Wait& wait) {
    check_name(wait.key, "key");
    Held held{call, std::string(segment), std::string(tokens.bytes()), std::string(wait.key)};
    if (wait.equals) held.equals.emplace(*wait.equals);
    if (answer(held)) return;
    const auto [position, is_new] = held_.try_emplace({call.client, call.id}, std::move(held));
    if (!is_new) fail(Code::system, "two waits have the same number");
    by_key_.add(position->second.hash(), &position->second);
}

bool Waits::answer(const Held& held) {
    const auto value = store_.find(held.segment, Tokens::trusted(held.tokens)).get(held.key);
    const bool satisfied = held.equals ? value == held.equals->view() : !value.absent();
    if (satisfied) outbox_.reply(held.call, value.bytes());
    return satisfied;
}

void Waits::settle() {
    if (held_.empty()) return;
    std::vector<Held*> due;
    for (const auto& change : store_.journal()) {
        const auto [segment, container] = change.place;
        by_key_.each(hash_of_key(segment->name(), container->tokens(), change.before.key()),
                     [&](Held& held) {
                         if (!std::exchange(held.due, true)) due.push_back(&held);
                     });
    }
    for (Held* held : due) {
        held->due = false;
        if (answer(*held)) forget(held_.find({held->call.client, held->call.id}));
    }
}

void Waits::abandon(const Call& call) {
    const auto position = held_.find({call.client, call.id});
    if (position == held_.end()) return;
    const Held& held = position->second;
    const char* const outcome = !held.equals                   ? " was not written"
                                : held.equals->view().absent() ? " was not deleted"
                                                               : " did not get that value";
    outbox_.refuse(held.call, {Code::timeout, concat("key ", quote(held.key), " of segment ",
                                                     quote(held.segment), outcome, " in time")});
    forget(position);
}

void Waits::client_left(ClientId client) {
    auto position = held_.lower_bound({client, 0});
    while (position != held_.end() && position->first.first == client) position = forget(position);
}

Waits::Table::iterator Waits::forget(Table::iterator position) {
    by_key_.remove(position->second.hash(), &position->second);
    return held_.erase(position);
}

}  // namespace covey::registry
