import com.sun.source.tree.CompilationUnitTree;
import com.sun.source.util.JavacTask;
import java.nio.file.*;
import java.util.*;
import javax.tools.*;

/** Keeps javac's syntax trees of a folder of the JDK's own source, as a tool for searching code would. */
public class Indexer {
    static final List<CompilationUnitTree> units = new ArrayList<>();

    public static void main(String[] arguments) throws Exception {
        parse(arguments[0]);
        System.gc();
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    static void parse(String folder) throws Exception {
        try (FileSystem zip = FileSystems.newFileSystem(Path.of(System.getProperty("java.home"), "lib", "src.zip"))) {
            List<Path> files = Files.walk(zip.getPath(folder)).filter(Files::isRegularFile).sorted().toList();
            JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
            StandardJavaFileManager manager = compiler.getStandardFileManager(null, null, null);
            Iterable<? extends JavaFileObject> sources = manager.getJavaFileObjectsFromPaths(files);
            ((JavacTask) compiler.getTask(null, manager, null, null, null, sources)).parse().forEach(units::add);
        }
    }
}
