/** Stops the compilers in the midst of their work, and then makes more methods hot, so that the queues stand still. */
public class Queued {
    public static void main(String[] arguments) throws Exception {
        Class<?> whiteBox = Class.forName("jdk.test.whitebox.WhiteBox");
        whiteBox.getMethod("lockCompilation").invoke(whiteBox.getConstructor().newInstance());
        java.util.Map<String, Integer> counts = new java.util.TreeMap<>();
        for (int number = 0; number < 20_000; number++) {
            counts.merge(Integer.toString(number % 100), 1, Integer::sum);
        }
        System.out.println("\nready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
