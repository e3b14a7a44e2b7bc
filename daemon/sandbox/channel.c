#include "daemon/sandbox/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

int channel_open(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : -errno;
}

int channel_send(int channel, const void *message, size_t size, int fd)
{
	union rights rights = { .header = { .cmsg_len = CMSG_LEN(sizeof(fd)),
					    .cmsg_level = SOL_SOCKET,
					    .cmsg_type = SCM_RIGHTS } };
	struct msghdr header = { .msg_iov = &(struct iovec){ (void *)message, size },
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = fd < 0 ? 0 : CMSG_LEN(sizeof(fd)) };

	memcpy(CMSG_DATA(&rights.header), &fd, sizeof(fd));
	return TEMP_FAILURE_RETRY(sendmsg(channel, &header, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

size_t channel_receive(int channel, void *message, size_t capacity, int *fd)
{
	union rights rights = { 0 };
	/* With room for one descriptor, the kernel closes any more. */
	struct msghdr header = { .msg_iov = &(struct iovec){ message, capacity },
				 .msg_iovlen = 1,
				 .msg_control = &rights,
				 .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	ssize_t size = TEMP_FAILURE_RETRY(recvmsg(channel, &header, MSG_CMSG_CLOEXEC));

	*fd = -1;
	if (size >= 0 && header.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS)
		memcpy(fd, CMSG_DATA(&rights.header), sizeof(*fd));
	return size > 0 ? size : 0;
}
