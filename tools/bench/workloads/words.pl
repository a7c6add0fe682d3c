# Regular expressions, hashes and sorting.
use strict;
use warnings;

for my $round (1 .. 10 * $ARGV[0]) {
	my $text = join ' ', map { sprintf 'word%x', $_ * 7919 % 20011 } 1 .. 40000;
	my %counts;
	$text =~ s/d(\d)/D$1/g;
	$counts{$1}++ while $text =~ /(\w+)/g;
	my @ranked = sort { $counts{$b} <=> $counts{$a} or $a cmp $b } keys %counts;
	print "$ranked[0]\n";
}
