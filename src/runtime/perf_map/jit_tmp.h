/* Handles of the directories that processes have as /tmp. Thousands of them may share one. */
#pragma once

/* Takes over `fd`, which may be -1, and returns a handle of the same directory. */
int jit_tmp_share(int fd);
void jit_tmp_release(int handle);
