/* The process that the user starts. It forks the supervisor, passes signals to it, and waits.
 *
 * There are two because either can be killed outright. The one that is left then ends the ranks,
 * with all that they have started. */
#include "run/run.h"

#include "command.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A signal that is ignored, as under nohup, stays so. */
static sigset_t signals_to_handle(void)
{
    static const int passed_on[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t handled;
    (void)sigemptyset(&handled);
    for (size_t i = 0; i < sizeof passed_on / sizeof *passed_on; i++) {
        struct sigaction action;
        if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            (void)sigaddset(&handled, passed_on[i]);
    }
    (void)signal(SIGCHLD, SIG_DFL);
    (void)sigaddset(&handled, SIGCHLD);
    return handled;
}

/* A shell stops its script only if the command died of the interrupt, and did not just exit. */
static void die_of(int number)
{
    sigset_t only;
    (void)sigemptyset(&only);
    (void)sigaddset(&only, number);
    (void)raise(number);
    (void)sigprocmask(SIG_UNBLOCK, &only, NULL);
}

static int await_supervisor(pid_t supervisor, const sigset_t *handled, bool *interrupted)
{
    int ending = 0;
    while (waitpid(supervisor, &ending, WNOHANG) == 0) {
        siginfo_t signal;
        const int number = sigwaitinfo(handled, &signal);
        *interrupted |= number == SIGINT;
        if (number > 0 && number != SIGCHLD && !signal_is_from_keyboard(&signal))
            (void)kill(supervisor, number);
    }
    return ending;
}

static int run_here(const job *wanted)
{
    inheritance given = {.front = getpid(), .handled = signals_to_handle()};
    (void)sigprocmask(SIG_BLOCK, &given.handled, &given.mask);
    const bool adopts = orphans_adopt();

    const pid_t supervisor = fork();
    if (supervisor < 0)
        return command_fail("cannot start a process: %s", strerror(errno));
    if (supervisor == 0)
        _exit(supervisor_run(wanted, &given));

    bool interrupted = false;
    const int ending = await_supervisor(supervisor, &given.handled, &interrupted);
    if (adopts)
        orphans_end();
    if (WIFSIGNALED(ending)) {
        (void)command_fail("the ranks' supervisor was killed by signal %d (%s)", WTERMSIG(ending),
                           strsignal(WTERMSIG(ending)));
        return EXIT_SIGNALLED + WTERMSIG(ending);
    }
    if (interrupted && WEXITSTATUS(ending) == EXIT_SIGNALLED + SIGINT)
        die_of(SIGINT);
    return WEXITSTATUS(ending);
}

int job_run(const job *wanted)
{
    command_discard_closed_streams();
    return wanted->mpirun || mpirun_is_needed() ? mpirun_hand_over(wanted) : run_here(wanted);
}
