package scenario;

import java.util.*;
import java.util.concurrent.*;

/** Stages workers that have died and collectors that struggle, each with a healthy twin. */
public class Aftermath {
    static final List<Object> kept = new ArrayList<>();
    static volatile Object sink;

    public static void main(String[] arguments) throws Exception {
        Class.forName("scenario.Aftermath$" + arguments[0]).getDeclaredMethod("stage").invoke(null);
        Thread.sleep(200);
        System.out.println("ready");
        Thread.sleep(600_000);
    }

    interface Work { void run() throws Exception; }

    static Thread start(String name, Work work) {
        Thread thread = new Thread(() -> { try { work.run(); } catch (RuntimeException e) { throw e; } catch (Exception e) { throw new AssertionError(e); } }, name);
        thread.start();
        return thread;
    }

    static long collections() {
        return java.lang.management.ManagementFactory.getGarbageCollectorMXBeans().stream().mapToLong(each -> each.getCollectionCount()).sum();
    }

    /** The task that refreshes a token threw on its third run, and so is never run again. */
    static class DeadRefresher {
        static class Tokens {
            int runs;
            ScheduledFuture<?> refreshing;
            void refresh() { if (++runs == 3) throw new IllegalStateException("token endpoint said 503"); }
        }
        static void stage() throws Exception {
            Tokens tokens = new Tokens();
            ScheduledExecutorService timer = Executors.newScheduledThreadPool(1);
            kept.addAll(Arrays.asList(tokens, timer));
            tokens.refreshing = timer.scheduleAtFixedRate(tokens::refresh, 0, 10, TimeUnit.MILLISECONDS);
            while (!tokens.refreshing.isDone()) Thread.sleep(10);
        }
    }

    /** A consumer died, and its queue has no bound, so that nobody waits. */
    static class DeadIndexer {
        static class Indexer {
            final BlockingQueue<String> documents = new LinkedBlockingQueue<>();
            final Thread worker = start("indexer", () -> { while (true) Integer.parseInt(documents.take()); });
        }
        static void stage() throws Exception {
            Indexer indexer = new Indexer();
            kept.add(indexer);
            indexer.documents.put("seven");
            indexer.worker.join();
            for (int i = 0; i < 5000; i++) indexer.documents.put("" + i);
        }
    }

    /** Nothing keeps the dead consumer's Thread, and producers wait for room. */
    static class ForgottenConsumer {
        static class Mailer { final BlockingQueue<String> outbox = new ArrayBlockingQueue<>(8); }
        static void stage() throws Exception {
            Mailer mailer = new Mailer();
            kept.add(mailer);
            mailer.outbox.put("");
            start("mailer", () -> { while (true) mailer.outbox.take().charAt(0); }).join();
            for (int i = 0; i < 3; i++) start("web-" + i, () -> { while (true) mailer.outbox.put("mail"); });
        }
    }

    /** A consumer's loop was submitted to a pool, whose future swallowed its exception. */
    static class SwallowedConsumer {
        static class Audit {
            final BlockingQueue<String> entries = new ArrayBlockingQueue<>(8);
            Void drain() throws InterruptedException { while (true) entries.take().charAt(0); }
        }
        static void stage() throws Exception {
            Audit audit = new Audit();
            ExecutorService pool = Executors.newSingleThreadExecutor();
            kept.addAll(Arrays.asList(audit, pool));
            audit.entries.put("");
            pool.submit(audit::drain);
            for (int i = 0; i < 3; i++) start("web-" + i, () -> { while (true) audit.entries.put("entry"); });
        }
    }

    /** A client's thread died on a request, and callers wait for their answers. */
    static class DeadSender {
        static class Client {
            final BlockingQueue<CompletableFuture<String>> requests = new LinkedBlockingQueue<>();
            final Thread sender = start("sender", () -> { while (true) requests.take().complete("".substring(1)); });
            String call() throws Exception {
                CompletableFuture<String> answer = new CompletableFuture<>();
                requests.put(answer);
                return answer.get();
            }
        }
        static void stage() throws Exception {
            Client client = new Client();
            for (int i = 0; i < 3; i++) start("caller-" + i, client::call);
            client.sender.join();
        }
    }

    /** One task's exception has killed a Timer. */
    static class DeadTimer {
        static class Sweep extends TimerTask { public void run() { throw new ConcurrentModificationException(); } }
        static void stage() {
            Timer timer = new Timer("sweeper");
            kept.add(timer);
            timer.schedule(new Sweep(), 0, 1000);
        }
    }

    /** Threads have ended and tasks have failed, but nothing depends on them. */
    static class HealthyFailures {
        static class Loader {
            final BlockingQueue<String> rows = new ArrayBlockingQueue<>(8);
            final Thread warmUp = start("warm-up", () -> {});
            final Thread writer = start("writer", () -> { while (true) { rows.take(); Thread.sleep(50); } });
        }
        static class Retry implements Runnable {
            int runs;
            public void run() { if (runs++ == 0) throw new UnsupportedOperationException(); }
        }
        static void reject(int order) { throw new IllegalArgumentException("no order " + order % 2); }
        static void poll() { throw new IllegalStateException("first attempt"); }
        static void stage() throws Exception {
            Loader loader = new Loader();
            ScheduledExecutorService timer = Executors.newScheduledThreadPool(1), closed = Executors.newScheduledThreadPool(1);
            kept.addAll(Arrays.asList(loader, timer, closed));
            start("reader", () -> { while (true) loader.rows.put("row"); });
            for (int i = 0; i < 30; i++) try { reject(i); } catch (IllegalArgumentException e) { sink = null; }
            kept.add(timer.submit(() -> reject(7)));
            kept.add(CompletableFuture.runAsync(() -> reject(8), timer));
            timer.scheduleAtFixedRate(() -> {}, 0, 10, TimeUnit.MILLISECONDS).cancel(false);
            Future<?> failed = closed.scheduleAtFixedRate(HealthyFailures::poll, 0, 10, TimeUnit.MILLISECONDS);
            while (!failed.isDone()) Thread.sleep(10);
            kept.add(failed);
            closed.shutdown();
            Retry retry = new Retry();
            Future<?> first = timer.scheduleAtFixedRate(retry, 0, 1, TimeUnit.SECONDS);
            while (!first.isDone()) Thread.sleep(10);
            timer.scheduleAtFixedRate(retry, 1, 1, TimeUnit.SECONDS);
        }
    }

    /** The live objects leave almost no room, so each few requests take a full collection. */
    static class Thrashing {
        static class Entry { final long[] values = new long[12]; Entry next; }
        static Entry entries;
        static void stage() throws Exception {
            Runtime runtime = Runtime.getRuntime();
            Object[] recent = new Object[3000];
            while (runtime.totalMemory() - runtime.freeMemory() < 0.9 * runtime.maxMemory() || !isFullOfLiveObjects(runtime))
                for (int i = 0; i < 2000; i++) { Entry entry = new Entry(); entry.next = entries; entries = entry; }
            start("requests", () -> { for (int i = 0; ; i = (i + 1) % recent.length) recent[i] = new byte[100]; });
            for (long before = collections(); collections() < before + 12; ) Thread.sleep(10);
        }
        static boolean isFullOfLiveObjects(Runtime runtime) {
            System.gc();
            return runtime.totalMemory() - runtime.freeMemory() >= 0.9 * runtime.maxMemory();
        }
    }

    /** Each array takes a whole G1 region of 1 MiB, so the heap runs out while half of it is unused. */
    static class HalfRegions {
        static void stage() { for (int i = 0; i < 70; i++) kept.add(new byte[530_000]); }
    }

    /** Much garbage, and many collections that each free nearly all of it. Some are full, as the program asks. */
    static class HealthyChurn {
        static void stage() throws Exception {
            start("requests", () -> { while (true) sink = new byte[1000]; });
            for (int i = 0; i < 20; i++) System.gc();
        }
    }
}
