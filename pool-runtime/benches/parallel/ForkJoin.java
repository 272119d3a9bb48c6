import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.RecursiveAction;

/** The workloads of joins.rs. For each line of input it prints an answer and its nanoseconds. */
public class ForkJoin {
    /** Keeps its result in a field, which spares the boxing of a RecursiveTask. */
    abstract static class Work extends RecursiveAction {
        long result;

        static long both(Work first, Work second) {
            second.fork();
            first.compute();
            if (second.tryUnfork()) second.compute(); else second.join();
            return first.result + second.result;
        }

        @Override protected abstract void compute();
    }

    static final class Fibonacci extends Work {
        final int n;
        Fibonacci(int n) { this.n = n; }
        protected void compute() { result = n < 2 ? n : both(new Fibonacci(n - 1), new Fibonacci(n - 2)); }
    }

    record Node(long value, Node left, Node right) {
        static Node tree(int depth) { return depth == 0 ? null : new Node(depth, tree(depth - 1), tree(depth - 1)); }
    }

    static final class Sum extends Work {
        final Node node;
        Sum(Node node) { this.node = node; }
        protected void compute() { result = node == null ? 0 : node.value + both(new Sum(node.left), new Sum(node.right)); }
    }

    static final class Sort extends Work {
        final int[] values;
        final int from, to;
        Sort(int[] values, int from, int to) { this.values = values; this.from = from; this.to = to; }

        protected void compute() {
            if (to - from <= 1024) {
                java.util.Arrays.sort(values, from, to);
                return;
            }
            int pivot = values[to - 1], low = from;
            for (int index = from; index < to; index++) {
                int value = values[index];
                values[index] = values[low];
                values[low] = value;
                low += value <= pivot ? 1 : 0;
            }
            both(new Sort(values, from, low - 1), new Sort(values, low, to));
        }
    }

    static final class Queens extends Work {
        final int open, free, left, right;
        Queens(int open, int free, int left, int right) { this.open = open; this.free = free; this.left = left; this.right = right; }

        protected void compute() {
            if (open == 0) {
                result = free == 0 ? 1 : 0;
                return;
            }
            int queen = open & -open, rest = free ^ queen, l = (left | queen) << 1, r = (right | queen) >> 1;
            result = both(new Queens(rest & ~(l | r), rest, l, r), new Queens(open ^ queen, free, left, right));
        }
    }

    static final class Halves extends Work {
        final long seed, steps;
        Halves(long seed, long steps) { this.seed = seed; this.steps = steps; }

        protected void compute() {
            if (seed == 0) {
                result = both(new Halves(3, steps), new Halves(5, steps));
                return;
            }
            long state = seed;
            for (long step = 0; step < steps; step++) state = nextRandom(state);
            result = state >>> 1;
        }
    }

    static long nextRandom(long state) {
        state ^= state << 13;
        state ^= state >>> 7;
        return state ^ state << 17;
    }

    static long run(ForkJoinPool pool, String workload, int size, Node tree) {
        if (workload.equals("quicksort")) {
            int[] values = new int[size];
            long state = 1;
            for (int index = 0; index < size; index++) values[index] = (int) ((state = nextRandom(state)) >>> 33);
            pool.invoke(new Sort(values, 0, size));
            return values[size / 3];
        }
        Work work = switch (workload) {
            case "fibonacci" -> new Fibonacci(size);
            case "tree" -> new Sum(tree);
            case "queens" -> new Queens((1 << size) - 1, (1 << size) - 1, 0, 0);
            case "halves" -> new Halves(0, size);
            default -> throw new IllegalArgumentException(workload);
        };
        pool.invoke(work);
        return work.result;
    }

    public static void main(String[] arguments) throws Exception {
        String workload = arguments[0];
        int size = Integer.parseInt(arguments[1]);
        var pool = new ForkJoinPool(Integer.parseInt(arguments[2]));
        Node tree = workload.equals("tree") ? Node.tree(size) : null;
        for (long started = System.nanoTime(); System.nanoTime() - started < 500_000_000; ) run(pool, workload, size, tree);
        System.out.println("warm");
        for (var input = new BufferedReader(new InputStreamReader(System.in)); input.readLine() != null; ) {
            long started = System.nanoTime(), answer = run(pool, workload, size, tree), nanos = System.nanoTime() - started;
            System.out.println(answer + "\n" + nanos);
        }
    }
}
