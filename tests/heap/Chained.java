/** A linked list whose items lie far from their links, and which nothing else refers to. */
public class Chained {
    record Item(Part part) {}
    record Part() {}
    record Link(Link next, Item item) {}

    static Link chain;

    public static void main(String[] arguments) throws Exception {
        fill(Integer.parseInt(arguments[0]));
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }

    static void fill(int count) {
        Item[] items = new Item[count];
        for (int at = 0; at < count; at++) items[at] = new Item(new Part());
        for (Item item : items) chain = new Link(chain, item);
    }
}
