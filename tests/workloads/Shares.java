import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Works in hot() for half a second or, with an argument, until it is killed. */
public class Shares {
    static int sink;

    static int hot(int x) {
        for (int i = 0; i < 100000; i++) {
            x = x * 31 + (i ^ x >> 3);
        }
        return x;
    }

    public static void main(String[] arguments) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 500_000_000L;

        for (int round = 0; arguments.length > 0 || threads.getCurrentThreadCpuTime() < end; round++) {
            sink = hot(sink);
            if (round == 500) {
                System.out.println("compiled");
            }
        }
    }
}
