package com.shop;

import java.io.DataInputStream;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Random;

/** Classes of one shape, which take one another's addresses. Each name says who may call it. */
public class Churn {
    static class Loader extends ClassLoader {
        Runnable define(String name) throws Exception {
            byte[] bytes = TEMPLATE.replace("Made_000000", name).getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static final String TEMPLATE = template();

    static String template() {
        try (InputStream in = Churn.class.getResourceAsStream("Made_000000.class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            return new String(bytes, StandardCharsets.ISO_8859_1);
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    static String digits(int number) {
        return Integer.toString(1000000 + number).substring(1);
    }

    static void callA(Runnable made) {
        for (int i = 0; i < 600; i++)
            made.run();
    }

    static void callB(Runnable made) {
        for (int i = 0; i < 600; i++)
            made.run();
    }

    static void churn() throws Exception {
        Random random = new Random(1);
        System.out.println("warm");
        for (int serial = 0; !Cart.done; serial++) {
            boolean isA = random.nextBoolean();
            Runnable made = new Loader().define((isA ? "MadeA" : "MadeB") + digits(serial % 500));
            if (isA)
                callA(made);
            else
                callB(made);
            made = null;
            if (serial % 2 == 0)
                System.gc();
        }
    }

    static void many(int count) throws Exception {
        Runnable[] all = new Runnable[count];
        Loader loader = new Loader();
        for (int i = 0; i < count; i++)
            all[i] = loader.define("MadeA" + digits(i));
        for (int round = 0; !Cart.done; round++) {
            Arrays.stream(all).forEach(Runnable::run);
            if (round == 5)
                System.out.println("warm");
        }
    }
}
