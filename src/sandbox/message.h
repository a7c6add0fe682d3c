/* A small structure and some descriptors, over a Unix socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MESSAGE_FDS 3

/* Any of the descriptors may be -1, and arrives so. */
bool message_send(int socket, const void *bytes, size_t size, const int fds[MESSAGE_FDS]);
/* False at the socket's end. The caller closes the descriptors. */
bool message_receive(int socket, void *bytes, size_t size, int fds[MESSAGE_FDS]);
