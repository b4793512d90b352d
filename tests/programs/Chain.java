/** Calls down a fixed chain for as many milliseconds as it is told, through every tier of the JVM's compilers. */
public class Chain {
    static volatile long sink;

    static long third(long value) {
        for (int i = 0; i < 200; i++) value = value * 31 + i;
        return value;
    }

    static long second(long value) {
        return third(value) + 1;
    }

    static long first(long value) {
        return second(value) + 2;
    }

    static void run() {
        for (int i = 0; i < 1000; i++) sink = first(sink);
    }

    public static void main(String[] arguments) {
        System.out.println(ProcessHandle.current().pid());
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
        while (System.nanoTime() < end) run();
    }
}
