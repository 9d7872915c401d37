/* Loaded into a daemon, so that its monotonic clock and its time-outs are the lab's. See timekeeper.py.
 *
 * libfaketime cannot wake a thread whose time has come, and a clock that merely runs fast would outrun a
 * daemon on a busy machine.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SECOND 1000000000LL
#define MILLISECOND 1000000LL
#define FOR_EVER (-1)

/* Nanoseconds. If odd, the clock runs, and this is its lead on the kernel's. If even, it stands at this. */
static const _Atomic int64_t *setting;
static _Atomic int64_t last_read;
static pthread_cond_t *_Atomic awaited; /* bgpd has one thread that waits in this way */
static pid_t waiter;
static int (*real_signal)(pthread_cond_t *);

static void on_wake(int number) { (void)number; }

__attribute__((constructor)) static void join_the_lab(void) {
    int file = open(SETTING, O_RDONLY);
    if ((setting = mmap(NULL, sizeof *setting, PROT_READ, MAP_SHARED, file, 0)) == MAP_FAILED) abort();
    close(file);
    /* The signal gets through only inside a wait, so it is never lost and interrupts nothing else. */
    struct sigaction action = {.sa_handler = on_wake};
    sigaddset(&action.sa_mask, WAKE);
    sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
    sigaction(WAKE, &action, NULL);
    /* Before glibc 2.36, dlsym finds an older function of this name where there is one. */
    real_signal = dlvsym(RTLD_NEXT, "pthread_cond_signal", "GLIBC_2.3.2");
    if (!real_signal) real_signal = dlsym(RTLD_NEXT, "pthread_cond_signal");
}

static int64_t nanoseconds(const struct timespec *time) { return time->tv_sec * SECOND + time->tv_nsec; }

/* Each reading is a little later than the last, since FRR spins through a timer's last millisecond. */
static int64_t now(void) {
    int64_t time = *setting, before = last_read;
    if (time & 1) {
        struct timespec real;
        syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &real);
        time += nanoseconds(&real);
    }
    do {
        if (time < before + 1000) time = before + 1000;
    } while (!atomic_compare_exchange_weak(&last_read, &before, time));
    return time;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_MONOTONIC || !setting) return syscall(SYS_clock_gettime, clock, time);
    int64_t read = now();
    *time = (struct timespec){read / SECOND, read % SECOND};
    return 0;
}

/* isisd spaces its LSPs and ages its neighbours by this. Logs use another call, and keep the real time. */
time_t time(time_t *result) {
    static _Atomic int64_t lead;
    struct timespec real;
    syscall(SYS_clock_gettime, CLOCK_REALTIME, &real);
    if (setting && !strcmp(program_invocation_short_name, "isisd")) {
        if (!lead) lead = nanoseconds(&real) - now();
        real.tv_sec = (lead + now()) / SECOND;
    }
    return result ? *result = real.tv_sec : real.tv_sec;
}

/* TCP's timers are the kernel's, and 40 ms of waiting for an ACK would be minutes here. So it must neither
 * gather small writes nor pace them. Accepted connections inherit both settings; other sockets refuse them. */
int socket(int family, int type, int protocol) {
    int file = syscall(SYS_socket, family, type, protocol), error = errno, yes = 1;
    if (!setsockopt(file, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes))
        setsockopt(file, IPPROTO_TCP, TCP_CONGESTION, "reno", 4);
    errno = error;
    return file;
}

/* It may end early. ppoll has five arguments, and the lab reads the deadline in /proc as a sixth. */
static int wait_for(struct pollfd *files, nfds_t count, int64_t span, const sigset_t *mask) {
    sigset_t while_waiting;
    if (mask) while_waiting = *mask;
    else pthread_sigmask(SIG_SETMASK, NULL, &while_waiting);
    if (span > 0) sigdelset(&while_waiting, WAKE);
    struct timespec left = {span / SECOND, span % SECOND};
    int has_end = span == 0 || (span > 0 && *setting & 1);
    int64_t deadline = span > 0 ? now() + span + MILLISECOND : 0; /* FRR rounds its time-outs down */
    return syscall(SYS_ppoll, files, count, has_end ? &left : NULL, &while_waiting, _NSIG / 8, deadline);
}

int ppoll(struct pollfd *files, nfds_t count, const struct timespec *span, const sigset_t *mask) {
    return wait_for(files, count, span ? nanoseconds(span) : FOR_EVER, mask);
}

/* From FRR 10.6. */
int epoll_pwait(int set, struct epoll_event *events, int most, int milliseconds, const sigset_t *mask) {
    struct pollfd file = {.fd = set, .events = POLLIN};
    int ready = wait_for(&file, 1, milliseconds < 0 ? FOR_EVER : milliseconds * MILLISECOND, mask);
    return ready > 0 ? epoll_wait(set, events, most, 0) : ready;
}

int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock, const struct timespec *deadline) {
    int64_t span = nanoseconds(deadline) - now();
    waiter = gettid(), awaited = condition;
    pthread_mutex_unlock(lock);
    wait_for(NULL, 0, span > 0 ? span : 1, NULL);
    pthread_mutex_lock(lock);
    awaited = NULL;
    return now() < nanoseconds(deadline) ? 0 : ETIMEDOUT;
}

int pthread_cond_signal(pthread_cond_t *condition) {
    if (condition == awaited) tgkill(getpid(), waiter, WAKE);
    return real_signal(condition);
}
