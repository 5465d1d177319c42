import java.lang.reflect.Field;
import sun.misc.Unsafe;

/** Writes a number over a reference, through a wrong offset. The next collection dies of it. */
public class Scribble {
    static final class Account {
        long balance;
        Object owner = new StringBuilder("Ada");
    }

    static Account account = new Account();

    public static void main(String[] arguments) throws Exception {
        Field field = Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        Unsafe unsafe = (Unsafe) field.get(null);
        long balance = unsafe.objectFieldOffset(Account.class.getDeclaredField("balance"));
        unsafe.putLong(account, balance + 8, 0x4141414141414141L);
        System.gc();
    }
}
