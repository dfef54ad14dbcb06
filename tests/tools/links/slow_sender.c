/* Preloaded under the socket transport: rank 2 dawdles before it writes a message of 7777 bytes. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) ssize_t sendmsg(int fd, const struct msghdr *message,
                                                       int flags)
{
    const char *rank = getenv("FERRY_RANK");
    if (rank && strcmp(rank, "2") == 0 && message->msg_iovlen == 2 &&
        message->msg_iov[1].iov_len == 7777)
        usleep(50000);
    return syscall(SYS_sendmsg, fd, message, flags);
}
