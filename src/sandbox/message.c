#include "sandbox/message.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union message_control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MESSAGE_FDS * sizeof(int))];
};

bool message_send(int socket, const void *bytes, size_t size, const int fds[MESSAGE_FDS])
{
	union message_control control = { .bytes = { 0 } };
	bool present[MESSAGE_FDS];
	struct iovec parts[] = { { present, sizeof(present) }, { (void *)bytes, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = 2 };
	size_t fd_bytes = 0;

	for (int i = 0; i < MESSAGE_FDS; i++) {
		present[i] = fds[i] >= 0;
		if (present[i]) {
			memcpy(control.bytes + CMSG_LEN(fd_bytes), &fds[i], sizeof(int));
			fd_bytes += sizeof(int);
		}
	}
	if (fd_bytes) {
		control.header.cmsg_len = CMSG_LEN(fd_bytes);
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(fd_bytes);
	}
	return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) ==
	       (ssize_t)(sizeof(present) + size);
}

bool message_receive(int socket, void *bytes, size_t size, int fds[MESSAGE_FDS])
{
	union message_control control = { .bytes = { 0 } };
	bool present[MESSAGE_FDS];
	struct iovec parts[] = { { present, sizeof(present) }, { bytes, size } };
	struct msghdr message = { .msg_iov = parts,
				  .msg_iovlen = 2,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	size_t at = CMSG_LEN(0);

	if (TEMP_FAILURE_RETRY(recvmsg(socket, &message, 0)) != (ssize_t)(sizeof(present) + size))
		return false;
	for (int i = 0; i < MESSAGE_FDS; i++) {
		fds[i] = -1;
		if (present[i] && at + sizeof(int) <= control.header.cmsg_len) {
			memcpy(&fds[i], control.bytes + at, sizeof(int));
			at += sizeof(int);
		}
	}
	return true;
}
