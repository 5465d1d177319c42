#include <jni.h>
#include <string.h>

JNIEXPORT jlong JNICALL Java_Calls_measure(JNIEnv *env, jclass self, jlong text) {
    return strlen((const char *)text) + 1;
}
