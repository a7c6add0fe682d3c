<?php
// Twig compiles and renders templates. See ../interpreters.py.
require "Twig/autoload.php";

function render(int $round): string
{
    $twig = new Twig\Environment(new Twig\Loader\ArrayLoader([
        "base" => "<title>{% block title %}{% endblock %}</title>{% block body %}{% endblock %}",
        "page" => "{% extends 'base' %}{% block title %}Orders $round{% endblock %}
            {% block body %}{% for order in orders|sort((a, b) => a.total <=> b.total) %}
            <tr class='{{ cycle(['odd', 'even'], loop.index0) }}'><td>{{ order.name|title }}
            <td>{{ order.total|number_format(2) }}<td>{{ order.tags|join(', ')|upper }}
            {% if order.total > 50 and 'sale' in order.tags %}!{% endif %}{% endfor %}{% endblock %}",
    ]));
    $orders = array_map(fn ($number) => (object)[
        "name" => "order <$number>", "total" => $number * 37 % 101, "tags" => ["new", "sale"],
    ], range(1, 100));
    return $twig->render("page", ["orders" => $orders]);
}

function work(float $seconds): void
{
    // A system call would attract Excimer's samples.
    for ($deadline = microtime(true) + $seconds, $round = 0; microtime(true) < $deadline; $round++)
        render($round % 50);
}

work(0.5);
posix_kill(getmypid(), SIGSTOP);
if (isset($argv[2])) {
    $profiler = new ExcimerProfiler;
    $profiler->setPeriod(0.0005);
    $profiler->setEventType(EXCIMER_REAL);
    $profiler->start();
}
work((float)$argv[1]);
if (isset($argv[2])) {
    $profiler->stop();
    $functions = $profiler->getLog()->aggregateByFunction();
    file_put_contents($argv[2], json_encode(array_map(fn ($sums) => $sums["inclusive"], $functions)));
}
