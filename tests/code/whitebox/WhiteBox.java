package jdk.test.whitebox;

/** The part of HotSpot's testing interface that Queued needs. The VM binds it by this name, on the boot class path. */
public class WhiteBox {
    private static native void registerNatives();

    static {
        registerNatives();
    }

    public native void lockCompilation();
}
