import java.nio.file.Files;
import javax.tools.ToolProvider;

/** Runs javac on a source, again and again, for as many milliseconds as it is told. */
public class Compiler {
    public static void main(String[] args) throws Exception {
        long end = System.currentTimeMillis() + Long.parseLong(args[0]);
        String folder = Files.createDirectories(java.nio.file.Paths.get("classes")).toString();
        while (System.currentTimeMillis() < end)
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", folder, args[1]) != 0) System.exit(1);
    }
}
