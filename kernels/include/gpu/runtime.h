// Stands in for <hip/hip_runtime.h> and <cuda_runtime.h>. What kernels use from them is built into
// hiprtc and NVRTC, or comes from prelude.h.
