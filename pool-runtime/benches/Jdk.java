import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import java.util.concurrent.locks.LockSupport;

/** One JDK pool. Reads a workload a line, as workloads.rs defines them, and answers in nanoseconds. */
public class Jdk {
    enum Kind { LINKED, ARRAY, SMALL, FAIR, PRIORITY, DELAY, SYNCHRONOUS, TRANSFER, DEQUE, FORK_JOIN }
    enum Workload { DETACHED, BATCHES, TRIPS, SPARSE_TRIPS, WAKE_UP, LIGHT, FORK, TIMERS, LATENESS }
    enum Work { NOTHING, COMPUTE, SLEEP, CLOCK }

    static final int SHARES = 1024, PADDING = 16;
    static final AtomicLongArray sums = new AtomicLongArray(SHARES * PADDING);
    static volatile long sink;
    static Kind kind;
    static ExecutorService pool;

    record Task(Work work, long amount, long index) implements Runnable, Callable<Long>, Comparable<Task> {
        long perform() {
            switch (work) {
                case COMPUTE -> {
                    long state = amount | 1;
                    for (int step = 0; step < (int) amount; step++) {
                        state ^= state << 13;
                        state ^= state >>> 7;
                        state ^= state << 17;
                    }
                    if (state == 0) sink = state;
                }
                case SLEEP -> sleep(amount * 1000);
                case CLOCK -> { return System.nanoTime(); }
                case NOTHING -> {}
            }
            return index;
        }

        public Long call() { return perform(); }

        @SuppressWarnings("deprecation")
        public void run() {
            int share = (int) (Thread.currentThread().getId() % SHARES) * PADDING;
            sums.setRelease(share, sums.getPlain(share) + perform());
        }

        public int compareTo(Task other) {
            int byPriority = Long.compare(other.index % 8, index % 8);
            return byPriority != 0 ? byPriority : Long.compare(index, other.index);
        }
    }

    static final class Fibonacci extends RecursiveAction {
        final long n;
        long result;

        Fibonacci(long n) { this.n = n; }

        protected void compute() {
            if (n < 2) { result = n; return; }
            Fibonacci a = new Fibonacci(n - 1), b = new Fibonacci(n - 2);
            a.fork();
            b.fork();
            b.join();
            a.join();
            result = a.result + b.result;
        }
    }

    static void sleep(long nanos) {
        long end = System.nanoTime() + nanos;
        for (long left = nanos; left > 0; left = end - System.nanoTime()) LockSupport.parkNanos(left);
    }

    static void check(boolean right) {
        if (!right) throw new AssertionError("wrong result");
    }

    static long total() {
        long total = 0;
        for (int share = 0; share < SHARES; share++) total += sums.getAcquire(share * PADDING);
        return total;
    }

    static ExecutorService create(int workers) {
        if (kind == Kind.FORK_JOIN) return new ForkJoinPool(workers);
        if (kind == Kind.DELAY) {
            var timers = new ScheduledThreadPoolExecutor(workers);
            timers.setRemoveOnCancelPolicy(true);
            return timers;
        }
        BlockingQueue<Runnable> queue = switch (kind) {
            case ARRAY -> new ArrayBlockingQueue<>(65536);
            case SMALL -> new ArrayBlockingQueue<>(24);
            case FAIR -> new ArrayBlockingQueue<>(24, true);
            case PRIORITY -> new PriorityBlockingQueue<>();
            case SYNCHRONOUS -> new SynchronousQueue<>();
            case TRANSFER -> new LinkedTransferQueue<>();
            case DEQUE -> new LinkedBlockingDeque<>();
            default -> new LinkedBlockingQueue<>();
        };
        var executor = new ThreadPoolExecutor(workers, workers, 1, TimeUnit.HOURS, queue, (task, full) -> {
            try {
                full.getQueue().put(task);
            } catch (InterruptedException interrupted) {
                throw new RejectedExecutionException(interrupted);
            }
        });
        executor.prestartAllCoreThreads();
        return executor;
    }

    static double run(Workload workload, int tasks, int number, Work work, long amount) throws Exception {
        long before = total(), started = System.nanoTime();
        switch (workload) {
            case DETACHED -> {
                List<Thread> producers = new ArrayList<>();
                for (int producer = 1; producer <= number; producer++) {
                    int first = producer;
                    producers.add(new Thread(() -> {
                        for (int index = first; index <= tasks; index += number) {
                            Task task = new Task(work, amount, index);
                            if (pool instanceof ScheduledExecutorService timers) timers.schedule((Runnable) task, 1, TimeUnit.NANOSECONDS);
                            else pool.execute(task);
                        }
                    }));
                }
                producers.forEach(Thread::start);
                for (Thread producer : producers) producer.join();
            }
            case LIGHT -> {
                for (int index = 1; index <= tasks; index++) {
                    pool.execute(new Task(work, amount, index));
                    sleep(1_000_000);
                }
            }
            case BATCHES -> {
                List<Future<Long>> handles = new ArrayList<>(number);
                for (int batch = 0; batch < tasks / number; batch++, handles.clear()) {
                    for (int index = 0; index < number; index++) handles.add(pool.submit((Callable<Long>) new Task(work, amount, index)));
                    for (int index = 0; index < number; index++) check(handles.get(index).get() == index);
                }
            }
            case TRIPS, SPARSE_TRIPS, WAKE_UP, LATENESS -> {
                long[] times = new long[tasks];
                Callable<Long> task = new Task(work, 0, 0);
                for (int trip = 0; trip < tasks; trip++) {
                    if (workload == Workload.WAKE_UP || workload == Workload.SPARSE_TRIPS) sleep(1_000_000);
                    long submitted = System.nanoTime();
                    long ran = workload == Workload.LATENESS
                        ? ((ScheduledExecutorService) pool).schedule(task, 1, TimeUnit.MILLISECONDS).get() - 1_000_000
                        : pool.submit(task).get();
                    boolean untilStart = workload == Workload.WAKE_UP || workload == Workload.LATENESS;
                    times[trip] = (untilStart ? ran : System.nanoTime()) - submitted;
                }
                Arrays.sort(times);
                return times[(int) Math.round((tasks - 1) * number / 100.0)];
            }
            case FORK -> {
                Fibonacci root = new Fibonacci(number);
                ((ForkJoinPool) pool).invoke(root);
                check(root.result == Math.round(Math.pow((1 + Math.sqrt(5)) / 2, number) / Math.sqrt(5)));
            }
            case TIMERS -> {
                List<Future<?>> timers = new ArrayList<>(tasks);
                for (long index = 0; index < tasks; index++) {
                    long delay = 3_600_000 + index * 7919 % 3_600_000;
                    timers.add(((ScheduledExecutorService) pool).schedule((Runnable) new Task(work, 0, 0), delay, TimeUnit.MILLISECONDS));
                }
                for (Future<?> timer : timers) check(timer.cancel(false));
            }
        }
        while ((workload == Workload.DETACHED || workload == Workload.LIGHT) && total() - before != (long) tasks * (tasks + 1) / 2) {
            check(System.nanoTime() - started < 60e9);
            LockSupport.parkNanos(Math.max((System.nanoTime() - started) / 100, 100_000));
        }
        return (double) (System.nanoTime() - started) / tasks;
    }

    public static void main(String[] arguments) throws Exception {
        kind = Kind.valueOf(arguments[0]);
        pool = create(Integer.parseInt(arguments[1]));
        System.out.println("ready");
        var input = new BufferedReader(new InputStreamReader(System.in));
        try {
            for (String line; (line = input.readLine()) != null; ) {
                String[] words = line.split(" ");
                System.out.println(run(Workload.valueOf(words[0]), Integer.parseInt(words[1]), Integer.parseInt(words[2]),
                    Work.valueOf(words[3]), Long.parseLong(words[4])));
            }
        } finally {
            pool.shutdownNow();
        }
    }
}
