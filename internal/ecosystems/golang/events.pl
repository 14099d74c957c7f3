# events.pl SESSION MODULE FORMAT RETRY: copies the events of "go test -json" into a session, and prints them
# as they are or as text. Packages run side by side, so the text of each waits until those before it have ended.
my ($session, $module, $format, $retry) = @ARGV;
open my $copy, ">>", $session or die "$session: $!";
$module =~ s/(["\\\x00-\x1f])/sprintf "\\u%04x", ord $1/ge;
syswrite $copy, qq({"event":"start","dir":"$module"}\n{"event":"begin","retry":$retry}\n);

my %escapes = (n => "\n", t => "\t", r => "\r", b => "\b", f => "\f");
my (@order, %text, %ended);
my $input = "";
while (sysread STDIN, $input, 1 << 16, length $input) {
	my $lines = substr $input, 0, rindex($input, "\n") + 1, "";
	syswrite $copy, $lines;
	show($format eq "text" ? join "", map { text($_) } split /^/, $lines : $lines);
}
show(join("", @text{@order}) . $input);

sub show { local $| = 1; print @_ }

sub text {
	my ($line) = @_;
	my ($action) = $line =~ /^\{.*?"Action":"([\w-]+)"/ or return $line;
	my ($package) = $line =~ /"Package":"([^"]*)"/;
	my ($output) = $line =~ /"Output":"(.*?(?<!\\)(?:\\\\)*)"/;
	$output =~ s/\\(?:u(....)|(.))/defined $1 ? character($1) : $escapes{$2} || $2/ge;
	if (!defined $package) {
		print STDERR $output;
		return "";
	}
	push @order, $package unless exists $text{$package};
	$text{$package} .= $output;
	$ended{$package} = 1 if $action =~ /^(?:pass|fail|skip)$/ && $line !~ /"Test":"/;
	my $ready = "";
	$ready .= delete $text{ shift @order } while @order && delete $ended{ $order[0] };
	if (@order) {
		$ready .= $text{ $order[0] };
		$text{ $order[0] } = "";
	}
	return $ready;
}

sub character { my $c = chr hex shift; utf8::encode($c); $c }
