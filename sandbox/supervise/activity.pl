# Keeps a note, in the file that is its argument, of the processor time and the listening TCP sockets
# of the command that it is part of. It goes into the background, and ends with that command's group.
use strict;

my ($note) = @ARGV;
sub slurp { open my $file, '<', $_[0] or return ''; local $/; <$file> // '' }

# A driver marks a command's processes by this limit, which they inherit.
sub mark { slurp("$_[0]/limits") =~ /^Max file locks.*/m ? $& : '' }

sub listeners {
    my %addresses;
    for (map { split /\n/, slurp("/proc/net/$_") } 'tcp', 'tcp6') {
        my ($local, $state, $inode) = (split)[1, 3, 9];
        next unless $state eq '0A';
        my ($address, $port) = split /:/, $local;
        # The kernel prints each four bytes as a number of the machine's.
        $addresses{$inode} = unpack('H*', pack 'L*', map { hex } $address =~ /.{8}/g) . " $port";
    }
    %addresses;
}

my ($mark, %before) = (mark('/proc/self'), listeners());
exit if fork;
close STDOUT;
close STDERR;
while (1) {
    my ($ticks, $listens, %new) = (0, '', listeners());
    delete @new{keys %before};
    for my $process (grep { $_ ne "/proc/$$" and mark($_) eq $mark } glob '/proc/[0-9]*') {
        $ticks += $_ for (split ' ', slurp("$process/stat") =~ s/.*\)//sr)[11 .. 14];
        for my $descriptor (%new ? glob "$process/fd/*" : ()) {
            $listens .= 'listens ' . delete($new{$1}) . "\n" if readlink($descriptor) =~ /^socket:\[(\d+)\]/ and $new{$1};
        }
    }
    open my $file, '>', "$note.new" or exit;
    print $file "ticks $ticks\n$listens";
    close $file;
    rename "$note.new", $note;
    select undef, undef, undef, time - $^T < 10 ? 0.1 : 1;
}
