/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What user space tells CPython's walker. */
#pragma once

#include "runtime.h"

/* In a runtime_binding. */
enum python_address {
	PYTHON_STATE, /* _PyRuntime */
	PYTHON_CODE_TYPE,
};
