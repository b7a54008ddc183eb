// A job in PMIx's terms: what a namespace is registered with.
#pragma once

#include "covey/pmix/infos.hpp"
#include "covey/pmix/library.hpp"
#include "covey/pmix/messages.hpp"

namespace covey::pmix {

// Among a spawned job's values. A namespace tells the attempts of a job apart, as an id does not.
inline constexpr std::string_view parent_nspace_key = "pmix.parent";

InfoList describe_local_job(const AddJob& job, const Library& library);
// A job that a local one has connected to, and whose ranks this host does not serve.
InfoList describe_foreign_job(const jobs::Layout& layout, NodeId own_node);

}  // namespace covey::pmix
