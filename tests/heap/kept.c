#include <jni.h>
#include <unistd.h>

static jobject make(JNIEnv *env, jclass type) {
    return (*env)->AllocObject(env, type);
}

JNIEXPORT void JNICALL Java_Kept_global(JNIEnv *env, jclass self, jclass kept, jclass weak, jclass deleted) {
    (*env)->NewGlobalRef(env, make(env, kept));
    (*env)->NewWeakGlobalRef(env, make(env, weak));
    (*env)->DeleteGlobalRef(env, (*env)->NewGlobalRef(env, make(env, deleted)));
}

/* The handles fill several blocks, have holes, lie under a pushed frame, and are put aside by a call into Java. */
JNIEXPORT void JNICALL Java_Kept_local(JNIEnv *env, jclass self, jclass kept, jclass deleted) {
    (*env)->EnsureLocalCapacity(env, 300);
    for (int i = 0; i < 100; i++) {
        make(env, kept);
        (*env)->DeleteLocalRef(env, make(env, deleted));
    }
    (*env)->PushLocalFrame(env, 4);
    make(env, kept);
    (*env)->CallStaticVoidMethod(env, self, (*env)->GetStaticMethodID(env, self, "stay", "()V"));
}

JNIEXPORT void JNICALL Java_Kept_innermost(JNIEnv *env, jclass self, jclass kept) {
    make(env, kept);
    (*env)->CallStaticVoidMethod(env, self, (*env)->GetStaticMethodID(env, self, "arrive", "()V"));
    for (;;) pause();
}
