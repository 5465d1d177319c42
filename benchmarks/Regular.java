/** 20 million objects that lie in the order of their references: chains of rows, each with a text. */
public class Regular {
    static final int CHAINS = 67, LENGTH = 100_000;
    static final Row[][] tables = new Row[CHAINS][];

    record Row(int number, String text, Row before) {}

    public static void main(String[] arguments) throws Exception {
        for (int chain = 0, number = 0; chain < CHAINS; chain++) {
            Row[] table = tables[chain] = new Row[LENGTH];
            Row last = null;
            for (int at = 0; at < LENGTH; at++, number++) {
                table[at] = last = new Row(number, String.valueOf(number % (CHAINS * LENGTH / 2)), last);
            }
        }
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
