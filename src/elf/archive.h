/* Libraries that are mapped straight from an archive which stores them whole, as an APK does. */
#pragma once

#include "elf/elf_file.h"

/* The ELF file that has the code at the offset: the file itself, or one inside it. Or NULL. */
struct elf_file *archive_find_elf(int fd, uint64_t offset);
