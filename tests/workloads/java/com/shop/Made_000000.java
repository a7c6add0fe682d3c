package com.shop;

public class Made_000000 implements Runnable {
    static long sink;

    public void run() {
        for (long i = 0; i < 200; i++)
            sink = sink * 31 + (sink >>> 7);
    }
}
