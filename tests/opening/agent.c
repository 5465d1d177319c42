/* An agent that crashes as it is loaded, before the VM has a heap or a thread. */
int Agent_OnLoad(void *vm, char *options, void *reserved) {
    *(volatile int *)0x48 = 1;
    return 0;
}
