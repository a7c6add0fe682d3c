#pragma once

#include <stdio.h>

/*
 * `bpfprof __complete WORD...`, which the scripts in packaging/ call. The words follow the
 * program's name and end in NULL; the last is the one to complete. The answer is in lines:
 *
 *   KIND      words, or what the shell lists itself: files, directories, users, events, command
 *   KEPT      the start of the last word that stays, such as "--sort=comm,"; for a command, the
 *             index of its first word
 *   WORD<tab>DESCRIPTION ...
 */
void completion_print(char *const *words, FILE *out);
