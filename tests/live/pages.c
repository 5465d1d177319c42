/* Pages that Java cannot ask for: guards inside a mapping, as glibc 2.42 puts on stacks, and pages shared with a fork. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define GUARD_INSTALL 102
#define PAGE 4096

__attribute__((constructor)) static void stage(void) {
    char *guarded = mmap(0, 8 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(guarded, 7, 8 * PAGE);
    int failed = madvise(guarded, PAGE, GUARD_INSTALL) | madvise(guarded + 4 * PAGE, PAGE, GUARD_INSTALL);
    printf("guarded=%p\n", failed ? 0 : guarded);
    char *inherited = mmap(0, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(inherited, 8, 64 << 20);
    printf("inherited=%p\n", inherited);
    fflush(stdout);
    if (!fork()) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (;;) pause();
    }
}
