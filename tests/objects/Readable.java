import java.io.*;
import java.math.*;
import java.net.*;
import java.nio.ByteBuffer;
import java.nio.file.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.atomic.*;

/** Writes what toString and printStackTrace give for twins of its values, so that the values cache nothing. */
public class Readable {
    static Object[] values;
    static Throwable unasked, asked;
    static final ThreadLocal<Object> user = new ThreadLocal<>();
    static byte[] request = "GET /caf\u00e9\r\nHost: a\r\n".getBytes(java.nio.charset.StandardCharsets.UTF_8);
    static ByteBuffer direct = ByteBuffer.allocateDirect(64), slice;

    static Object[] make() throws Exception {
        LongAdder adder = new LongAdder();
        adder.add(-5);
        ZoneId paris = ZoneId.of("Europe/Paris");
        return new Object[] {
            BigInteger.ZERO, BigInteger.valueOf(-7), BigInteger.TEN.pow(5000).negate(), BigInteger.ONE.shiftLeft(63),
            new BigDecimal("12.50"), new BigDecimal("-1E+3"), new BigDecimal("0.00000012"), new BigDecimal("0.000"),
            new BigDecimal("123456789012345678901234567890.123456789012345678901"), BigDecimal.valueOf(Long.MIN_VALUE, 2),
            Instant.EPOCH, Instant.ofEpochSecond(-1, 5000), Instant.ofEpochMilli(1700000000120L), Instant.MAX, Instant.MIN,
            LocalDate.of(2024, 2, 29), LocalDate.of(-7, 1, 2), LocalDate.of(12345, 1, 2), LocalTime.of(9, 5),
            LocalTime.of(23, 59, 0, 1), LocalDateTime.of(1999, 12, 31, 1, 2, 3), OffsetTime.of(1, 2, 3, 0, ZoneOffset.UTC),
            OffsetDateTime.of(2020, 1, 1, 0, 0, 0, 0, ZoneOffset.ofHoursMinutes(-3, -30)), paris, ZoneOffset.ofHours(2),
            ZonedDateTime.of(2020, 7, 1, 12, 0, 0, 0, paris), ZonedDateTime.of(2020, 7, 1, 12, 0, 0, 0, ZoneOffset.UTC),
            Duration.ZERO, Duration.ofMillis(90_061_500), Duration.ofMillis(-500), Duration.ofSeconds(-3661), Duration.ofHours(48),
            Period.ZERO, Period.of(1, -2, 3), Year.of(1984), YearMonth.of(2001, 9), MonthDay.of(12, 3),
            new Date(0), new Date(1594000000000L), new UUID(-1, 0x1234), new StringBuilder("caf\u00e9").append(1),
            new StringBuffer("\u4e16\ud83d\ude00"), new StringBuilder(), new AtomicInteger(-3), new AtomicLong(1L << 40),
            new AtomicBoolean(true), new AtomicReference<>("held"), new AtomicReference<>(), adder,
            new AtomicLongArray(new long[] {1, -2}), new AtomicReferenceArray<>(new Object[] {'c', null, 1e21, 0.1f}),
            Optional.empty(), Optional.of(Optional.of(Duration.ZERO)), Optional.of(Thread.State.NEW), OptionalInt.of(0),
            OptionalLong.empty(), OptionalDouble.of(1e-4), new File("/srv/a b"), Paths.get("/srv", "c"),
            new URI("mailto:a@example.org#x"), URI.create("http://u@example.org:81/a/b?q#f").resolve("../c?d"),
            URI.create("file:///a/b").resolve("c"), InetAddress.getByAddress("box", new byte[] {10, 0, 0, -1}),
            new InetSocketAddress(InetAddress.getByAddress(new byte[] {127, 0, 0, 1}), 8080),
            new InetSocketAddress(InetAddress.getByName("2001:db8::ff00:1"), 443), InetSocketAddress.createUnresolved("db", 5432),
            new java.sql.Timestamp(1594000000120L), new java.sql.Timestamp(-1), java.sql.Timestamp.valueOf("2024-01-02 03:04:05"),
            java.sql.Timestamp.valueOf("1999-12-31 23:59:59.000000001"), java.sql.Date.valueOf("2024-02-29"),
            java.sql.Time.valueOf("07:08:09"), new URL("https://u:p@example.org:8443/a/b?q=1#top"), new URL("file:/srv/a"),
            new URL("jar:file:/a.jar!/b"), new URL("http://example.org"),
            ByteBuffer.wrap(new byte[9], 2, 3), ByteBuffer.allocateDirect(4).asReadOnlyBuffer(),
        };
    }

    static Throwable deep(int depth) {
        if (depth > 0) return deep(depth - 1);
        Throwable outer = new IllegalStateException("outer", new java.lang.reflect.InvocationTargetException(inner()));
        outer.addSuppressed(new FileSystemException("/a", "/b", "busy"));
        outer.addSuppressed(new IOException());
        return outer;
    }

    static Throwable inner() {
        try { throw new ArithmeticException("inner"); } catch (ArithmeticException e) { return e; }
    }

    public static void main(String[] arguments) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("America/New_York"));
        values = make();
        StringBuilder texts = new StringBuilder();
        for (Object twin : make()) texts.append(twin).append('\n');
        Files.write(Paths.get("texts.txt"), texts.toString().getBytes("UTF-8"));
        for (int round = 0; round < 2; round++) {
            unasked = asked;
            asked = deep(70);
        }
        try (PrintWriter out = new PrintWriter("trace.txt")) { asked.printStackTrace(out); }
        user.set("alice");
        Thread other = new Thread(() -> { user.set(new BigDecimal("1.5")); java.util.concurrent.locks.LockSupport.park(); }, "billing-worker");
        other.start();
        ((java.nio.Buffer) direct.put(request)).flip();
        slice = ByteBuffer.wrap(request, 4, 6).slice();
        while (other.getState() != Thread.State.WAITING) Thread.sleep(10);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
