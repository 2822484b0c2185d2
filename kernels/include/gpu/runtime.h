// What both vendors' runtime headers bring with them, beyond prelude.h.
#pragma once

#include <async_hip/std/library.h>
#include <async_hip/std/limits.h>
#include <async_hip/std/utility.h>
