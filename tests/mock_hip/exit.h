#pragma once

namespace mock {

// Gives the calling thread its object, unless it has one.
void adopt_thread();

}  // namespace mock
