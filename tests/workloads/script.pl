# Scenes for tests/system/test_perl.py. Each is named on the command line.
use strict;
use utf8;
use feature "lexical_subs";
use Config;
use List::Util;
use Time::HiRes qw(clock_gettime CLOCK_THREAD_CPUTIME_ID);

sub spin {
    my $deadline = clock_gettime(CLOCK_THREAD_CPUTIME_ID) + shift;
    while (clock_gettime(CLOCK_THREAD_CPUTIME_ID) < $deadline) {
        for (my $count = 0; $count < 10000; $count++) {}
    }
    return 0;
}

package Shop::Cart {
    sub heavy {
        main::spin(0.015); # the heavy call
    }

    sub light { main::spin(0.005) }
    sub größe { main::spin(0.06) }
    sub 大きさ { main::spin(0.06) }
    sub DESTROY { main::spin(0.06) }
}

sub descend { $_[0] ? descend($_[0] - 1) : spin(0.06) }
sub compare { spin(0.06) }
sub sorter { my @sorted = sort { compare() } 1, 2 }
sub searcher { List::Util::first { spin(0.06) } 1 } # the search
sub guarded { eval { spin(0.06) } }
sub in_thread { spin(0.06) }
sub in_child { spin(0.06) }

sub summer {
    my @numbers = 1 .. 100000;
    my $deadline = clock_gettime(CLOCK_THREAD_CPUTIME_ID) + 0.1;
    List::Util::sum(@numbers) while clock_gettime(CLOCK_THREAD_CPUTIME_ID) < $deadline;
}

# Each sub is freed before the next is made.
sub replace_code {
    for my $number (10 .. 49) {
        eval "sub made_$number { spin(0.004) } sub maker_$number { made_$number() }";
        main->can("maker_$number")->();
        delete @main::{"maker_$number", "made_$number"};
    }
}

sub everything {
    my sub lexical { spin(0.06) }

    for (1 .. 20) {
        Shop::Cart->heavy;
        Shop::Cart->light;
    }
    Shop::Cart->größe;
    Shop::Cart->大きさ;
    { my $cart = bless {}, "Shop::Cart" }
    lexical();
    descend(300);
    sorter();
    searcher();
    summer();
    replace_code();
    fork ? wait : (in_child(), exit);
    guarded();
    { local @INC = sub { \"main::spin(0.06); 1" }; require Made }
    eval "spin(0.06)";
    if ($Config{useithreads}) {
        require threads;
        threads->create(\&in_thread)->join;
    }
}

sub nap { Time::HiRes::sleep(0.3) }

sub wait_for_input {
    $| = 1;
    print "\n";
    <STDIN>;
}

# A wait that begins before the interpreter has been seen has only native frames.
Time::HiRes::sleep(0.4) if $ARGV[0] eq "nap";
main->can($ARGV[0])->();
