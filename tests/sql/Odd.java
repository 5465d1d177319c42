/** Names and texts that SQL could take for something else. */
public class Odd {
    static class table { int id = 1, ID = 2, _address = 3, select = 4; String $ = "'; DROP TABLE t; --", half = "a\ud800"; }

    static class threads { int id = 5; }

    static class Mixed { Object value; Mixed(Object value) { this.value = value; } }

    static Object[] kept = {new table(), new threads(), new Mixed(7), new Mixed("seven"), new Mixed(null), new Mixed(7.5)};

    public static void main(String[] arguments) throws Exception {
        System.out.println("ready");
        Thread.sleep(600_000);
    }
}
