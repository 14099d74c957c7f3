# The firewall's sockets in a workspace's network: see firewall.go for the frames. It needs no module.
use strict;

my ($AF_INET, $AF_INET6, $AF_NETLINK, $SOCK_RAW, $MSG_DONTWAIT) = (2, 10, 16, 3, 0x40);
my ($NETLINK_NETFILTER, $IPPROTO_RAW, $NLMSG_ERROR, $EPERM) = (12, 255, 2, 1);
my ($input, $subscription) = ('');
binmode STDIN;
binmode STDOUT;
$| = 1;

sub frame { print pack('a N/a', @_) or exit }
sub content { local $/; join "\n", map { my $file; -f && open($file, '<', $_) ? <$file> : () } @_ }
sub netlink { socket(my $socket, $AF_NETLINK, $SOCK_RAW, $NETLINK_NETFILTER) or die "netlink: $!\n"; $socket }

# The kernel answers only a failure, and does so before send returns.
sub request {
    my ($socket, $message) = @_;
    send($socket, $message, 0) or return;
    defined recv($socket, my $answer, 20, $MSG_DONTWAIT) or return 1;
    my ($type, $error) = unpack 'x4 S x10 l', $answer;
    $! = -$error;
    $type != $NLMSG_ERROR;
}

sub packet {
    my ($packet) = @_;
    my $to = ord($packet) >> 4 == 4
        ? pack('S x2 a4 x8', $AF_INET, substr $packet, 16)
        : pack('S x6 a16 x4', $AF_INET6, substr $packet, 24);
    socket(my $socket, unpack('S', $to), $SOCK_RAW, $IPPROTO_RAW) or return;
    send($socket, $packet, $MSG_DONTWAIT, $to);
}

my ($rules, $log) = (netlink(), netlink());

sub subscribe {
    if (request($log, $subscription)) { undef $subscription }
    elsif ($! != $EPERM) { die "nflog: $!\n" }
}

opendir my $folder, '/etc/apt/sources.list.d';
my @sources = map "sources.list.d/$_", grep /\.(list|sources)$/, readdir $folder;
opendir $folder, '/etc/apt/mirrors';
push @sources, 'sources.list', 'apt-mirrors.txt', map "mirrors/$_", readdir $folder;
frame('F', content('/etc/resolv.conf'));
frame('F', content(map "/etc/apt/$_", @sources));

while (1) {
    my $readable = '';
    vec($readable, $_, 1) = 1 for 0, fileno $log;
    select($readable, undef, undef, $subscription ? 0.05 : undef) >= 0 or next;
    subscribe() if $subscription;
    if (vec $readable, fileno $log, 1) {
        defined recv($log, my $messages, 1 << 17, $MSG_DONTWAIT) or next;
        frame('L', $messages);
    }
    next unless vec $readable, 0, 1;
    sysread(STDIN, $input, 1 << 20, length $input) or exit;
    while (length $input >= 5 and length $input >= 5 + unpack('x N', $input)) {
        my ($kind, $data) = unpack 'a N/a', $input;
        substr($input, 0, 5 + length $data, '');
        if    ($kind eq 'N') { request($rules, $data) or die "nftables: $!\n" }
        elsif ($kind eq 'P') { packet($data) }
        else {
            $subscription = $data;
            subscribe();
            frame('R', '');
        }
    }
}
