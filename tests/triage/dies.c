#include <jni.h>
#include <pthread.h>

static int descend(int depth) {
    volatile char room[500] = {depth};
    return descend(depth + 1) + room[0];
}

static void *write_nowhere(void *unused) {
    *(volatile int *)8 = 1;
    return unused;
}

JNIEXPORT void JNICALL Java_Dies_overflow(JNIEnv *env, jclass self) {
    descend(0);
}

JNIEXPORT void JNICALL Java_Dies_crashInForeignThread(JNIEnv *env, jclass self) {
    pthread_t thread;
    pthread_create(&thread, NULL, write_nowhere, NULL);
    pthread_join(thread, NULL);
}
