/** Strings whose waste is known: copies with arrays of their own, with one array, and with equal hash codes. */
public class Texts {
    static final String[] separate = new String[40], sharing = new String[30], wide = new String[3];
    static final String[] colliding = {join("same hash ", "Aa"), join("same hash ", "BB")};
    static final String greek = join("\u039f\u0394\u039f\u03a3 ", "\u00c9t\u00e9");

    static String join(String first, String second) {
        return new StringBuilder(first).append(second).toString();
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < separate.length; i++) separate[i] = join("kept ", "apart");
        for (int i = 0; i < wide.length; i++) wide[i] = join("kept ", "\u4e16\u754c");
        sharing[0] = join("kept ", "together");
        for (int i = 1; i < sharing.length; i++) sharing[i] = new String(sharing[0]);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
