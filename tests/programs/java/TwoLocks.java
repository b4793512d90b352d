// Usage: TwoLocks ROUNDS. A thread waits for a monitor and a ReentrantLock, beside a pool that idles.
// It prints the microseconds that it waited for each.
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.ReentrantLock;

public class TwoLocks {
    static final Object monitor = new Object();
    static final ReentrantLock lock = new ReentrantLock();
    static final Semaphore isHeld = new Semaphore(0), isDone = new Semaphore(0);
    static long heavy, light;

    static void holdHeavy() throws InterruptedException {
        synchronized (monitor) {
            isHeld.release();
            Thread.sleep(60);
        }
        isDone.acquire();
    }

    static void holdLight() throws InterruptedException {
        lock.lock();
        isHeld.release();
        Thread.sleep(20);
        lock.unlock();
        isDone.acquire();
    }

    static void waitForHeavy() {
        isHeld.acquireUninterruptibly();
        heavy -= System.nanoTime();
        synchronized (monitor) {
            heavy += System.nanoTime();
        }
        isDone.release();
    }

    static void waitForLight() {
        isHeld.acquireUninterruptibly();
        light -= System.nanoTime();
        lock.lock();
        light += System.nanoTime();
        lock.unlock();
        isDone.release();
    }

    public static void main(String[] words) throws InterruptedException {
        final int rounds = Integer.parseInt(words[0]);
        final ExecutorService pool = Executors.newFixedThreadPool(2);
        final Thread waiter = new Thread(() -> {
            for (int i = 0; i < rounds; i++) {
                waitForHeavy();
                waitForLight();
            }
        });

        pool.execute(() -> {});
        waiter.start();
        for (int i = 0; i < rounds; i++) {
            holdHeavy();
            holdLight();
        }
        waiter.join();
        pool.shutdown();
        System.out.println(heavy / 1000 + " " + light / 1000);
    }
}
