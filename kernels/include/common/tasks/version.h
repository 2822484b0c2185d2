// Tells the host how this module expects its tasks and kernels to be launched. Raise the number,
// here and in src/kernel/task_entries.rs, whenever that or the layout of records changes.
#pragma once

__global__ void __async_hip_marker_v2() {}
