#!/bin/bash
# Answers rustup's common commands for the one toolchain that is there.
# Cargo takes "+stable" for a subcommand, and runs the program cargo-+stable, which is a link to this one.
if [[ ${0##*/} == cargo-+* ]]; then
	echo "sag: cargo $1: $(rustc -V) is in use" >&2
	exec "$CARGO" "${@:2}"
fi
[[ $1 == +* || $1 == -[qv] || $1 == --quiet || $1 == --verbose ]] && shift
host=$(rustc -vV | sed -n 's/^host: //p')
name=$(rustc -V | cut -d' ' -f2)-$host
case "$1 $2" in
"--version "* | "-V "*) echo "rustup 1.28.0 (a stand-in for $name)" ;;
"show home") echo "$HOME/.rustup" ;;
"show "* | "default " | "toolchain list") echo "$name (default)" ;;
"target list") echo "$host" ;;
"component list") printf "%s-$host\n" cargo clippy rust-std rustc rustfmt ;;
"which "*) type -P "${@: -1}" ;;
"run "*)
	[[ $2 == --install ]] && shift
	exec "${@:3}"
	;;
"target add" | "target install" | "component add")
	for word in "${@:3}"; do
		if [[ $previous != --toolchain && ! $word =~ ^(-.*|$host|cargo|rustc|rust-(std|src|docs)|(clippy|rustfmt|llvm-tools)(-preview)?)$ ]]; then
			echo "error: SAG's Rust has no $1 $word" >&2
			exit 1
		fi
		previous=$word
	done
	;;
"update "* | "install "* | "uninstall "* | *" remove" | "default "* | "toolchain "* | "override "* | "set "* | "self "* | "check "*) echo "sag: rustup $*: passed over; $name is in use" >&2 ;;
*)
	echo "error: SAG's stand-in for rustup has no command $1" >&2
	exit 1
	;;
esac
