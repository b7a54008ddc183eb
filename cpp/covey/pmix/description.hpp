// A job in PMIx's terms: what a namespace is registered with.
#pragma once

#include "covey/pmix/infos.hpp"
#include "covey/pmix/library.hpp"
#include "covey/pmix/messages.hpp"

namespace covey::pmix {

InfoList describe_local_job(const AddJob& job, const Library& library);
// A job that a local one has connected to, and whose ranks this host does not serve.
InfoList describe_foreign_job(const jobs::Layout& layout, NodeId own_node);

}  // namespace covey::pmix
