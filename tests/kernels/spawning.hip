#include <async_hip/tasks.h>
using async_hip::Spawner;
ASYNC_HIP_TASK(nothing, 64) {}
ASYNC_HIP_CPU_TASK(report, int i, float v);
ASYNC_HIP_CPU_TASK(ping);
ASYNC_HIP_DECLARE_TASK(b, 64, Spawner s, unsigned* c, size_t n);
namespace x { ASYNC_HIP_TASK(a, 128, Spawner s, unsigned* __restrict__ c, size_t n, float4 f) { __shared__ int t[4]; t[threadIdx.x&3]=1; __syncthreads(); c[blockIdx.x*blockDim.x+gridDim.x]=t[0]+f.y; s.spawn(b, 3, c, 1); s.spawn(nothing, 1); s.spawn(report, 1, 2); s.spawn(ping);} }
ASYNC_HIP_TASK(b, 64, Spawner s, unsigned* c, size_t n) { s.spawn(x::a, 3, c, n, make_float4(1,2,3,4)); }
ASYNC_HIP_TASK(count, 64, unsigned* c, size_t n, unsigned k) { if (threadIdx.x == 0) atomicAdd(c, k); }
