import java.math.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

/** Numbers, times and collections behind references. It prints what Java itself makes of them. */
public class Ledger {
    static class Owner { int port = 47432; }

    static class Account {
        BigDecimal amount;
        Object count;
        Owner owner = new Owner();
        Object isOpen = Boolean.FALSE;
        Date opened;
        LocalDate due;
        String memo = "x".repeat(1000);
    }

    static class Held { String name; Object value; }

    static class Visit { Object attributes; }

    /** It has no reader, and no field called size. */
    static class OwnMap extends AbstractMap<Object, Object> {
        @Override public Set<Entry<Object, Object>> entrySet() { return Map.<Object, Object>of("a", 1, "b", 2).entrySet(); }
    }

    /** The size that it inherits stays 0. */
    static class Forwarding extends HashMap<Object, Object> {
        final Map<Object, Object> real = new TreeMap<>(Map.of("a", 1, "b", 2));
        @Override public int size() { return real.size(); }
    }

    /** Jetty names its fields so. */
    static class Header { String _value = "gzip"; Header self = this; }

    static class Mixed { Object value; }

    static class Far { Object fine, huge, day; }

    static final List<Object> kept = new ArrayList<>(List.of(new Header()));
    static final Map<String, Object> limits = new HashMap<>(Map.of("low", 1000, "high", 1L << 40));

    static void hold(String name, Object value, Object truth) {
        Held held = new Held();
        held.name = name;
        held.value = value;
        kept.add(held);
        System.out.println(name + "=" + truth);
    }

    static void number(String name, Number value) {
        hold("_number " + name, value, new BigDecimal(value.toString()).toPlainString());
    }

    static void instant(String name, Object value, Instant at) {
        hold("_instant " + name, value, nanos(at.getEpochSecond(), at.getNano()));
    }

    static BigInteger nanos(long seconds, int nanos) {
        return BigInteger.valueOf(seconds).multiply(BigInteger.TEN.pow(9)).add(BigInteger.valueOf(nanos));
    }

    static void visit(Object attributes) {
        Visit visit = new Visit();
        visit.attributes = attributes;
        kept.add(visit);
    }

    public static void main(String[] arguments) throws Exception {
        for (String amount : "9.50 100.25 20".split(" ")) {
            Account account = new Account();
            account.amount = new BigDecimal(amount);
            account.count = 1000 + account.amount.intValue();
            account.opened = new Date(86_400_000L * account.amount.intValue());
            account.due = LocalDate.ofEpochDay(account.amount.intValue());
            kept.add(account);
        }
        number("compact", new BigDecimal("-0.000001"));
        number("inflated", new BigDecimal("-123456789012345678901234567.891"));
        number("exponent", new BigDecimal("1E+3"));
        number("zero", new BigDecimal("0E-50"));
        number("integer", BigInteger.TWO.pow(100));
        number("long", Long.MIN_VALUE);
        number("short", (short) -300);
        number("double", 0.1);
        number("float", 2.7f);
        number("atomic", new AtomicLong(Long.MAX_VALUE));
        LongAdder adder = new LongAdder();
        adder.add(-7);
        number("adder", adder);
        Instant at = Instant.parse("2024-02-29T23:59:59.123456789Z"), early = Instant.parse("1969-12-31T23:59:58.5Z");
        instant("instant", at, at);
        instant("early", early, early);
        instant("date", Date.from(early), early);
        instant("sql date", new java.sql.Date(early.toEpochMilli()), early);
        instant("timestamp", java.sql.Timestamp.from(at), at);
        instant("early timestamp", new java.sql.Timestamp(early.toEpochMilli()), early);
        instant("zoned", at.atZone(ZoneId.of("Asia/Kathmandu")), at);
        instant("offset", at.atOffset(ZoneOffset.ofHours(-8)), at);
        LocalDateTime local = LocalDateTime.of(1600, 3, 1, 4, 5, 6, 7000);
        hold("_datetime local", local, "1600-03-01 04:05:06.000007");
        hold("_date day", local.toLocalDate(), local.toLocalDate());
        hold("_time clock", LocalTime.MAX, LocalTime.MAX);
        for (Duration span : List.of(Duration.ofNanos(-1), Duration.ofSeconds(Long.MAX_VALUE, 999_999_999))) {
            hold("_seconds " + span, span, new BigDecimal(nanos(span.getSeconds(), span.getNano()), 9).toPlainString());
        }
        for (Object value : List.of(Long.MAX_VALUE, 0.5)) {
            Mixed mixed = new Mixed();
            mixed.value = value;
            kept.add(mixed);
        }
        for (boolean isFar : List.of(false, true)) {
            Far far = new Far();
            far.fine = isFar ? Instant.MAX : at;
            far.huge = isFar ? BigInteger.TEN.pow(38) : BigInteger.ONE;
            far.day = isFar ? LocalDate.MIN : LocalDate.EPOCH;
            kept.add(far);
        }
        Map<String, Integer> two = Map.of("a", 1, "b", 2);
        Set<String> keys = two.keySet();
        Properties properties = new Properties();
        properties.putAll(two);
        List.of(two, properties, new HashMap<>(two), new ConcurrentHashMap<>(two), new Hashtable<>(two),
            new ConcurrentSkipListMap<>(two), Collections.synchronizedMap(new HashMap<>(two)), new HashSet<>(keys),
            new ArrayDeque<>(keys), new Vector<>(keys), new ConcurrentLinkedQueue<>(keys), List.of("a", "b"),
            new LinkedBlockingQueue<>(keys), new CopyOnWriteArraySet<>(keys), Collections.nCopies(2, "a"),
            new HashMap<>(two).values(), new OwnMap(), Collections.unmodifiableMap(new OwnMap()), new Owner(),
            new Forwarding(), new HashMap<>(two).entrySet(), new LinkedTransferQueue<>(keys)
        ).forEach(Ledger::visit);
        visit(null);
        System.out.println("ready");
        Thread.sleep(600_000);
    }
}
