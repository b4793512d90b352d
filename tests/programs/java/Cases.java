import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Executors;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.TimeUnit;

/** Runs the case that its first argument names, for as many milliseconds as the second says. */
public class Cases {
    static long end;
    static volatile long sink;

    static boolean goesOn() { return System.currentTimeMillis() < end; }

    static void spin() {
        long x = 1;
        for (int i = 0; i < 2000; i++) x = x * 31 + (x >> 7);
        sink = x;
    }

    static void größe名前𝒻() { while (goesOn()) spin(); }

    static boolean tells = true;

    /** Prints the stack as Java itself sees it, once. */
    static void inner() {
        if (tells) for (StackTraceElement frame : new Throwable().getStackTrace()) System.out.println(frame);
        tells = false;
        spin();
    }

    static void outer() {
        inner();
    }

    static void lines() {
        while (goesOn())
            outer();
    }

    static long stir(long x) { x = x * x + (x >> 7); x = x * x + (x >> 5); return x / (x >> 40 | 1); }
    static long hot(long x) { return stir(stir(stir(x))); }
    static long cold(long x) { return x + leave(); }
    static long leave() { return 1; }

    /** All but `leave` are inlined, so the only record of them is in `cold`. */
    static long neighbours(long x) { return cold(hot(x)); }

    /** Compiled code calls the clock directly, as a native function. */
    static void clock() {
        for (int i = 0; i < 100000; i++) goesOn();
        System.out.println("compiled");
        while (goesOn()) sink++;
    }

    static void descend(int depth) {
        if (depth > 0) descend(depth - 1); else while (goesOn()) spin();
        sink++;
    }

    /** Copies of Fleeting differ only in their numbers, so each tends to get the addresses of an unloaded one. */
    static void unloading(String folder) throws Exception {
        String template = new String(Files.readAllBytes(Paths.get(folder, "Fleeting000000.class")), StandardCharsets.ISO_8859_1);
        int count = 0;
        for (; goesOn(); count++) {
            String number = String.format("%06d", count);
            byte[] bytes = template.replace("000000", number).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> made = new ClassLoader() {
                Class<?> define() { return defineClass(null, bytes, 0, bytes.length); }
            }.define();
            Runnable task = (Runnable) made.getConstructor().newInstance();
            if (count % 3 == 0) caller0(task); else if (count % 3 == 1) caller1(task); else caller2(task);
            if (count % 10 == 0) System.gc();
        }
        System.out.println(count);
    }

    static void caller0(Runnable task) { task.run(); }
    static void caller1(Runnable task) { task.run(); }
    static void caller2(Runnable task) { task.run(); }

    static void yielding(int depth) {
        if (depth > 0) {
            yielding(depth - 1);
            return;
        }
        Thread.yield();
        for (int i = 0; i < 100; i++) spin();
    }

    static void virtual() throws Exception {
        Method make = Executors.class.getMethod("newVirtualThreadPerTaskExecutor");
        ExecutorService executor = (ExecutorService) make.invoke(null);
        executor.execute(() -> { while (goesOn()) yielding(200); });
        executor.shutdown();
        executor.awaitTermination(1, TimeUnit.HOURS);
    }

    public static void main(String[] args) throws Exception {
        end = System.currentTimeMillis() + Long.parseLong(args[1]);
        switch (args[0]) {
            case "names": größe名前𝒻(); break;
            case "lines": lines(); break;
            case "neighbours": while (goesOn()) for (int i = 0; i < 10000; i++) sink = neighbours(sink + i); break;
            case "clock": clock(); break;
            case "deep": descend(Integer.parseInt(args[2])); break;
            case "unloading": unloading(args[2]); break;
            case "virtual": virtual(); break;
            default: throw new IllegalArgumentException(args[0]);
        }
    }
}
