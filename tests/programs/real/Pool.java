import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Both JIT compilers, threads, the collector, and the faults that the JVM makes exceptions of. */
public class Pool {
    static long count(int seed) {
        TreeMap<String, Integer> counts = new TreeMap<>();
        long state = seed + 1;
        long failures = 0;
        for (int round = 0; round < 200000; round++) {
            state = state * 48271 % 2147483647;
            String key = round % 50000 == 49999 ? null : Long.toHexString(state % 5000);
            try {
                counts.merge(key.toUpperCase(), 1, Integer::sum);
            } catch (NullPointerException expected) {
                failures++;
            }
        }
        return counts.hashCode() + failures;
    }

    static int recurse(int depth) {
        return recurse(depth + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(3);
        List<Future<Long>> results = new ArrayList<>();
        for (int seed : new int[] {1, 2, 3, 4}) {
            results.add(pool.submit(() -> count(seed)));
        }
        System.gc();
        for (Future<Long> result : results) {
            System.out.println(result.get());
        }
        pool.shutdown();
        try {
            recurse(0);
        } catch (StackOverflowError expected) {
            System.out.println("overflow");
        }
    }
}
