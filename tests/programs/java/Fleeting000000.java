/** A template, in which Cases replaces the number. It runs long enough to be compiled. */
public class Fleeting000000 implements Runnable {
    static volatile long sink;

    static void made000000() {
        long x = 1;
        for (int i = 0; i < 200; i++) x = x * 31 + (x >> 7);
        sink = x;
    }

    public void run() {
        for (int i = 0; i < 3000; i++) made000000();
    }
}
