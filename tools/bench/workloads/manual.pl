# Pod::Man turns the manuals of some of Perl's modules into roff. See ../interpreters.py.
use strict;
use Getopt::Long;
use JSON::PP;
use Pod::Man;

sub work {
    my $deadline = (times)[0] + shift;
    while ((times)[0] < $deadline) {
        for my $path (@INC{"Getopt/Long.pm", "JSON/PP.pm"}) {
            my $parser = Pod::Man->new;
            $parser->output_string(\my $roff);
            $parser->parse_file($path);
        }
    }
}

my ($seconds, $totals_path) = @ARGV;
work(0.5);
kill STOP => $$;
DB::enable_profile("$totals_path.nytprof") if $totals_path;
work($seconds);
exit unless $totals_path;

DB::finish_profile();
require Devel::NYTProf::Data;
my $subs = Devel::NYTProf::Data->new({ filename => "$totals_path.nytprof", quiet => 1 })
    ->subname_subinfo_map;
open my $totals, ">", $totals_path or die "$totals_path: $!";
print $totals encode_json({ map { $_ => 0 + $subs->{$_}->incl_time } keys %$subs });
