// Hands libpmix sockets that the agent has accepted.
//
// libpmix takes no existing socket, and its own port would be open to every user of the machine.
// So this program defines listen() and accept() in the C library's place: the socket that libpmix
// means to listen on becomes a pipe, and "accepting" reads a descriptor's number from it. These
// definitions must stay out of every other program.
#pragma once

#include "covey/pmix/host.hpp"

namespace covey::pmix {

Handover make_handover();

}  // namespace covey::pmix
