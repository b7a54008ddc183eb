// Whether a job has the rank that is to read its input.
#pragma once

#include "covey/base/error.hpp"
#include "covey/jobs/spec.hpp"

namespace covey::jobs {

// For a job that takes all slots, the answer is known only once it is placed.
inline void check_input_rank(const Input& input, std::uint64_t size) {
    if (input.rank == ProcessName::any || input.rank < size) return;
    fail(Code::invalid_argument, "stdin cannot go to rank ", input.rank, " in a job of ",
         counted(size, "rank"), "; ranks count from 0");
}

}  // namespace covey::jobs
