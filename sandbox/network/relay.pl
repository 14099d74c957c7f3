# The workspace's end of a tunnel: see tunnel.go for the frames. It needs only perl-base.
use strict;
use IO::Select;
use IO::Socket::INET;

my ($port, $mode, $window, $chunk, $limit) = @ARGV;
my ($listener, $next, $input, %peers) = (undef, 0, '');
$SIG{PIPE} = 'IGNORE';
binmode STDIN;
binmode STDOUT;
$| = 1;

sub frame { print pack('a N N/a', $_[0], $_[1], $_[2] // '') or exit }
sub listening { $listener = IO::Socket::INET->new(LocalAddr => '127.0.0.1', LocalPort => $port, Listen => 128, ReuseAddr => 1, Blocking => 0) }
sub drop { close delete($peers{$_[0]})->{socket}; frame('C', $_[0]) }

sub adopt {
    my ($id, $socket) = @_;
    frame('O', $id);
    return frame('C', $id) unless $socket;
    $socket->blocking(0);
    setsockopt $socket, Socket::IPPROTO_TCP(), Socket::TCP_NODELAY(), 1;
    $peers{$id} = { socket => $socket, credit => $window, queue => [] };
}
sub dial {
    require IO::Socket::IP;
    for my $to ($_[0] =~ /^\[::\](:\d+)/ ? ("127.0.0.1$1", "[::1]$1") : $_[0]) {
        my $socket = IO::Socket::IP->new(PeerAddr => $to, Timeout => 2, GetAddrInfoFlags => 0);
        return $socket if $socket;
    }
    return;
}

my $dials = $mode eq 'dial';
$dials or listening() or $mode eq 'standby' && $!{EADDRINUSE} or die "cannot listen on port $port: $!\n";
frame('R', $listener ? $listener->sockport : $port);

while (1) {
    my ($readers, $writers) = (IO::Select->new(\*STDIN), IO::Select->new);
    $readers->add($listener) if !$dials and ($listener or listening()) and keys %peers < $limit;
    for my $peer (values %peers) {
        $readers->add($peer->{socket}) if $peer->{credit};
        $writers->add($peer->{socket}) if @{$peer->{queue}};
    }
    my ($readable, $writable) = IO::Select->select($readers, $writers, undef, $listener || $dials ? undef : 0.05);
    my %readable = map { fileno($_) => 1 } @{$readable // []};

    if ($readable{0}) {
        sysread(STDIN, $input, 1 << 20, length $input) or exit;
        while (length $input >= 9 and length $input >= 9 + unpack('x5 N', $input)) {
            my ($kind, $id, $data) = unpack 'a N N/a', $input;
            substr($input, 0, 9 + length $data, '');
            if ($kind eq 'O') { adopt($id, scalar dial($data)); next }
            my $peer = $peers{$id} or next;
            if    ($kind eq 'D') { push @{$peer->{queue}}, $data }
            elsif ($kind eq 'A') { $peer->{credit}++ }
            elsif ($kind eq 'E') { $peer->{ended} = 1 }
            else                 { $peer->{closed} = 1 }
        }
    }
    PEER: for my $id (keys %peers) {
        my $peer = $peers{$id};
        my ($socket, $queue) = @$peer{'socket', 'queue'};
        while (@$queue) {
            my $written = syswrite $socket, $queue->[0];
            last if !defined $written and $!{EAGAIN};
            if (!defined $written) { drop($id); next PEER }
            substr($queue->[0], 0, $written, '');
            if ($queue->[0] eq '') { shift @$queue; frame('A', $id) }
        }
        if ($peer->{closed} and !@$queue) { drop($id); next }
        shutdown $socket, 1 if !@$queue and delete $peer->{ended};
        next unless $readable{fileno $socket};
        my $read = sysread $socket, my $data, $chunk;
        if    ($read)                        { $peer->{credit}--; frame('D', $id, $data) }
        elsif (defined $read or !$!{EAGAIN}) { drop($id) }
    }
    if ($listener and $readable{fileno $listener} and my $socket = $listener->accept) { adopt(++$next, $socket) }
}
