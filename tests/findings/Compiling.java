import java.nio.file.*;
import javax.tools.ToolProvider;

/** Keeps javac busy. */
public class Compiling {
    public static void main(String[] arguments) throws Exception {
        StringBuilder source = new StringBuilder("import java.util.*; class Big {");
        for (int i = 0; i < 300; i++) source.append("long m" + i + "(List<String> l) { return l.stream().map(s -> s + " + i + ").count(); }");
        Files.write(Paths.get("Big.java"), source.append("}").toString().getBytes());
        for (int round = 0; ; round++) {
            ToolProvider.getSystemJavaCompiler().run(null, null, null, "Big.java");
            if (round == 0) System.out.println("ready");
        }
    }
}
