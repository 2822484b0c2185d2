// Precedes a source that reads `warpSize` (src/compile/preprocess/porting/warps.rs).
#pragma once

template <class _T> struct __dialect::source<__dialect::reads_warp_size, _T> { enum : bool { value = true }; };
