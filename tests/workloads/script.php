<?php
// Scenes for tests/system/test_php.py. Each is named on the command line.
namespace Shop;

function cpu_time()
{
    $usage = getrusage();
    return $usage["ru_utime.tv_sec"] + $usage["ru_stime.tv_sec"]
        + ($usage["ru_utime.tv_usec"] + $usage["ru_stime.tv_usec"]) / 1e6;
}

function spin($seconds)
{
    for ($deadline = cpu_time() + $seconds; cpu_time() < $deadline;) {
        for ($count = 0; $count < 20000; $count++);
    }
}

class Cart
{
    function heavy()
    {
        spin(0.015); // the heavy call
    }

    function light() { spin(0.005); }
    static function größe($item) { spin(0.06); }
    function mapped() { array_map([self::class, "größe"], [1]); }
}

function two_lines()
{
    for ($deadline = cpu_time() + 0.2; cpu_time() < $deadline;) {
        for ($count = 0, $a = $b = 1; $count < 20000; $count++) {
            $a = ($a * 3 + $count) & 0xffff ^ $b; // the first line
            $b = ($b * 5 + $count) & 0xffff ^ $a; // the second line
        }
    }
}

function descend($levels) { $levels ? descend($levels - 1) : spin(0.06); }
function generate() { yield spin(0.06); }
function in_fiber() { spin(0.06); }
function in_child() { spin(0.06); }

function everything()
{
    $cart = new Cart;
    for ($round = 0; $round < 20; $round++) {
        $cart->heavy();
        $cart->light();
    }
    $cart->mapped();
    two_lines();
    descend(300);
    foreach (generate() as $nothing);
    (function () { spin(0.06); })(); // the closure
    (new class { function unnamed() { spin(0.06); } })->unnamed();
    eval('\Shop\spin(0.06);');
    if (class_exists("Fiber"))
        (new \Fiber('Shop\in_fiber'))->start();
    if (function_exists("pcntl_fork")) {
        pcntl_fork() ? pcntl_wait($status) : exit(in_child() ?? 0);
    }
}

function arithmetic($limit)
{
    for ($count = $sum = 0; $count < $limit; $count++)
        $sum = ($sum * 3 + $count) & 0xffff;
    return $sum;
}

function compiled()
{
    echo opcache_get_status()["jit"]["on"] ? "on\n" : "off\n";
    for (;;)
        arithmetic(1000000);
}

function nap() { usleep(300000); }

function wait_for_input()
{
    echo "\n";
    fgets(STDIN);
}

// A wait that begins before the interpreter has been seen has only native frames.
if (($argv[1] ?? "") == "nap")
    usleep(400000);
if (isset($argv[1]))
    ("Shop\\" . $argv[1])();
