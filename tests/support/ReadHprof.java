import java.io.File;
import java.nio.charset.Charset;
import java.util.*;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/** Prints what VisualVM's heap library finds in a file, as lines of tab-separated words. Arguments: FILE PATH... */
public class ReadHprof {
    public static void main(String[] arguments) throws Exception {
        Heap heap = HeapFactory.createHeap(new File(arguments[0]));
        for (JavaClass type : heap.getAllClasses()) {
            print("class", type.getName(), type.getInstancesCount());
        }
        if (arguments.length > 1) printSpecimen(heap, Arrays.copyOfRange(arguments, 1, arguments.length));
        heap.getGCRoots().forEach(ReadHprof::printRoot);
        for (Iterator<Instance> all = heap.getAllInstancesIterator(); all.hasNext(); ) {
            Instance instance = all.next();
            if (instance.getNearestGCRootPointer() == null) print("unrooted", instance.getJavaClass().getName());
        }
    }

    static void printSpecimen(Heap heap, String[] paths) {
        Instance specimen = (Instance) heap.getJavaClassByName("scenario.Stage").getValueOfStaticField("specimen");
        for (String path : paths) {
            print("value", path, shown(follow(specimen, path)));
        }
        for (FieldValue field : specimen.getFieldValues()) {
            Field declared = field.getField();
            print("field", declared.getDeclaringClass().getName(), declared.getName(), field.getValue());
        }
        for (Instance step = (Instance) follow(specimen, ".grid[1]"); ; step = step.getNearestGCRootPointer()) {
            JavaClass mirrored = heap.getJavaClassByID(step.getInstanceId());
            print("step", mirrored == null ? step.getJavaClass().getName() : "class " + mirrored.getName());
            if (step.isGCRoot()) break;
        }
    }

    static void printRoot(GCRoot root) {
        print("root", root.getKind(), root.getInstance().getInstanceId());
        if (root instanceof ThreadObjectGCRoot thread) {
            for (StackTraceElement frame : thread.getStackTrace()) {
                print("frame", name(thread), method(frame), frame.getLineNumber(), frame.getFileName());
            }
        } else if (root instanceof JavaFrameGCRoot local && local.getFrameNumber() >= 0) {
            ThreadObjectGCRoot thread = local.getThreadGCRoot();
            String method = method(thread.getStackTrace()[local.getFrameNumber()]);
            print("local", name(thread), method, root.getInstance().getInstanceId());
        }
    }

    static String method(StackTraceElement frame) {
        return frame.getClassName() + "." + frame.getMethodName();
    }

    static String name(ThreadObjectGCRoot thread) {
        return shown(thread.getInstance().getValueOfField("name"));
    }

    static Object follow(Object value, String path) {
        for (String part : path.substring(1).split("[.\\[]")) {
            if (!part.endsWith("]")) {
                value = field((Instance) value, part);
            } else {
                int index = Integer.parseInt(part.replace("]", ""));
                value = value instanceof ObjectArrayInstance array
                    ? array.getValues().get(index) : ((PrimitiveArrayInstance) value).getValues().get(index);
            }
        }
        return value;
    }

    /** The library's own look-up finds a superclass's field before the one that hides it. */
    static Object field(Instance instance, String name) {
        FieldValue found = instance.getFieldValues().stream()
            .filter(value -> value.getField().getName().equals(name)).findFirst().orElseThrow();
        return found instanceof ObjectFieldValue reference ? reference.getInstance() : found.getValue();
    }

    static String shown(Object value) {
        if (value instanceof PrimitiveArrayInstance array) return array.getValues().toString();
        if (!(value instanceof Instance instance)) return String.valueOf(value);
        if (!instance.getJavaClass().getName().equals("java.lang.String")) return shown(field(instance, "value"));
        PrimitiveArrayInstance array = (PrimitiveArrayInstance) field(instance, "value");
        if (array.getJavaClass().getName().equals("char[]")) {
            String text = String.join("", array.getValues());
            // OpenJ9's Java 8 strings may use only the start of their array.
            return instance.getValueOfField("count") instanceof Integer count ? text.substring(0, count) : text;
        }
        byte[] bytes = new byte[array.getLength()];
        for (int i = 0; i < bytes.length; i++) bytes[i] = Byte.parseByte(array.getValues().get(i));
        return new String(bytes, Charset.forName(field(instance, "coder").equals("0") ? "ISO-8859-1" : "UTF-16LE"));
    }

    static void print(Object... words) {
        StringJoiner line = new StringJoiner("\t");
        for (Object word : words) line.add(String.valueOf(word));
        System.out.println(line);
    }
}
