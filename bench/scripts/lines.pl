# Regular expressions and hashes, over the lines of the file that is the argument.
use strict;
use warnings;

my (%words, %pairs, %codes);
my $doubled = 0;
while (my $line = <>) {
    my ($text, $code) = $line =~ /^\d+ (.*) code=(\d+)$/ or die "unexpected line: $line";
    $codes{ int($code / 100) }++;
    $doubled++ while $text =~ /([a-z])\1/g;
    $text =~ s/\b([aeiou])(\w*)/\U$1\E$2/g;
    my $previous = '';
    for my $word (split /\s+/, $text) {
        $words{$word}++;
        $pairs{ substr($previous, 0, 3) . " $word" }++ if $word =~ /(?:t|ao|in)$/;
        $previous = $word;
    }
}

for my $counts (\%words, \%pairs, \%codes) {
    my @keys = sort { $counts->{$b} <=> $counts->{$a} or $a cmp $b } keys %$counts;
    print "$_ $counts->{$_}\n" for @keys[0 .. 4];
}
print "$doubled\n";
