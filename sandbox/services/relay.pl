# relay ADDRESS PORT TARGET leads a port of a service's own address to the port of localhost on which it listens.
use strict;
use IO::Socket::INET;
use Socket qw(IPPROTO_TCP TCP_NODELAY);

my ($address, $port, $target) = @ARGV;
my $listener = IO::Socket::INET->new(LocalAddr => $address, LocalPort => $port, Listen => 512, ReuseAddr => 1) or die "$address:$port: $!\n";
$SIG{CHLD} = 'IGNORE';
while (1) {
	my $client = $listener->accept or next;
	next if fork // 1;
	close $listener;
	my $server = IO::Socket::INET->new("127.0.0.1:$target") or exit;
	setsockopt $_, IPPROTO_TCP, TCP_NODELAY, 1 for $client, $server;
	my ($from, $to) = (fork // exit) ? ($client, $server) : ($server, $client);
	while (sysread $from, my $bytes, 65536) { print {$to} $bytes or last }
	shutdown $to, 1;
	exit;
}
