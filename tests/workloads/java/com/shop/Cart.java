package com.shop;

import java.lang.reflect.Method;
import java.util.concurrent.locks.LockSupport;

/** Scenes with known stacks. Arguments: the milliseconds to run for, and the scene. */
public class Cart {
    static volatile long sink;
    static volatile boolean done;

    static native long viaNative(int rounds);
    static native void scribble(long seed);

    static long spin(int rounds) {
        long x = sink;
        // A long counter keeps a safepoint, and so debug data, in the loop.
        for (long i = 0; i < rounds; i++)
            x = x * 31 + (x >>> 7);
        return sink = x;
    }

    static long tax(int rounds) {
        return spin(rounds) + 1; // the taxed call
    }

    static long heavy() {
        return tax(3000) + 1; // the heavy call
    }

    static long größe𐐷() {
        return spin(1000) + 1;
    }

    static long total() {
        return heavy() + größe𐐷();
    }

    static long calledBack(int rounds) {
        return spin(rounds);
    }

    static void waitForever() {
        while (true)
            LockSupport.park(); // the wait
    }

    static void descend(int depth, Runnable then) {
        if (depth > 1)
            descend(depth - 1, then);
        else
            then.run();
        sink++;
    }

    static void start(String name, Runnable task) {
        Thread thread = new Thread(task, name);
        thread.setDaemon(true);
        thread.start();
    }

    static void shop() {
        start("waits-under-a-very-long-name-ü", () -> descend(100, Cart::waitForever));
        for (int round = 0; !done; round++) {
            for (int i = 0; i < 100; i++)
                total();
            viaNative(100000);
            if (round == 100)
                System.out.println("warm");
        }
    }

    interface Item { long price(long x); }

    static class Book implements Item { public long price(long x) { return bookPrice(x); } }
    static class Pen implements Item { public long price(long x) { return penPrice(x, x); } }
    static class Ink implements Item { public long price(long x) { return inkPrice(x); } }

    static final byte[] BYTES = new byte[256];

    static long bookPrice(long x) { return x + 1; }
    static long penPrice(long x, long y) { return bookPrice(x) ^ y; }
    static long inkPrice(long x) {
        System.arraycopy(BYTES, 0, BYTES, 1, (int) x & 127);
        return penPrice(x, 3);
    }

    static long prices(Item[] items) {
        long x = 0;
        for (int i = 0; i < 300; i++)
            x += items[i % 3].price(x);
        return x;
    }

    /** Most of the time goes to entering and leaving methods. */
    static void calls() {
        Item[] items = { new Book(), new Pen(), new Ink() };
        while (!done)
            sink = prices(items);
    }

    static class Till { long open() { return 1; } }
    static class OtherTill extends Till { long open() { return 2; } }

    static Till till = new Till();

    static void afterDeoptimisation() throws Exception {
        Class.forName("com.shop.Cart$OtherTill");
        while (!done)
            spin(1000);
    }

    /** Its compiled code takes Till for a final class, and is thrown away while it runs. */
    static long assuming(Method method) throws Exception {
        return till.open() + (method.invoke(null) == null ? 1 : 2); // the deoptimised call
    }

    static void nothing() {
    }

    static void deoptimised() throws Exception {
        Method nothing = Cart.class.getDeclaredMethod("nothing");
        for (int i = 0; i < 30000; i++)
            assuming(nothing);
        assuming(Cart.class.getDeclaredMethod("afterDeoptimisation"));
    }

    static void yieldAndSpin() {
        while (!done) {
            Thread.yield();
            spin(200000);
        }
    }

    static void virtual() throws Exception {
        Runnable task = () -> {
            for (int i = 0; i < Integer.getInteger("warm", 0); i++)
                descend(20, Cart::nothing);
            descend(200, Cart::yieldAndSpin);
        };
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task))
            .join();
    }

    /** No collection may see the garbage, so this allocates nothing. */
    static void garbage() {
        Runnable scribbling = () -> scribble(sink);
        while (!done)
            descend(12, scribbling);
    }

    public static void main(String[] arguments) throws Exception {
        if (System.getProperty("library") != null)
            System.load(System.getProperty("library"));
        start("timer", () -> {
            long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1000000;
            while (System.nanoTime() < end)
                LockSupport.parkNanos(end - System.nanoTime());
            done = true;
        });
        switch (arguments[1]) {
        case "shop": shop(); break;
        case "calls": calls(); break;
        case "deoptimised": deoptimised(); break;
        case "virtual": virtual(); break;
        case "garbage": garbage(); break;
        case "churn": Churn.churn(); break;
        case "many": Churn.many(Integer.getInteger("methods")); break;
        default: throw new IllegalArgumentException(arguments[1]);
        }
    }
}
