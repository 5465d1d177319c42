#include <jni.h>
#include <unistd.h>

JNIEXPORT void JNICALL Java_Pinned_pin(JNIEnv *env, jclass self, jarray array) {
    *(volatile jbyte *)(*env)->GetPrimitiveArrayCritical(env, array, NULL) = 1;
    for (;;) pause();
}
