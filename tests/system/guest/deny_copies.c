/* deny-copies all|odd PROGRAM... runs a rank whose kernel refuses it copies between processes, as a
 * container's default seccomp profile may. With `odd`, the even ranks are left as they are. */
#include <ferry/ferry.h>

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static bool deny_copies(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
    };
    const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    char byte = 0;
    const struct iovec own = {&byte, 1};
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0 &&
           process_vm_readv(getpid(), &own, 1, &own, 1, 0) < 0 && errno == EPERM;
}

int main(int argc, char **argv)
{
    int rank;
    if (argc < 3 || ferry_launcher_ranks(&rank, NULL, NULL) != FERRY_OK) {
        fprintf(stderr, "usage: deny-copies all|odd PROGRAM...\n");
        return 2;
    }
    if ((rank % 2 || strcmp(argv[1], "all") == 0) && !deny_copies()) {
        perror("cannot install the seccomp filter");
        return 1;
    }
    execv(argv[2], argv + 2);
    perror(argv[2]);
    return 1;
}
