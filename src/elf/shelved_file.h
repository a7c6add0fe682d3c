/* An object file that holds no descriptor, and is opened anew for each use. Threads may share it.
 */
#pragma once

#include "elf/object_file.h"

/* Frees the object. `tid` is a task that maps the file. */
struct shelved_file *shelved_file_new(struct object_file *object, pid_t tid);
void shelved_file_free(struct shelved_file *shelved);

/* NULL if the file has changed, or is out of reach. */
struct object_file *shelved_file_open(const struct shelved_file *shelved);
