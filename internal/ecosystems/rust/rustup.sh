#!/bin/bash
# Answers rustup's common commands for the one toolchain that is there.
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
"target add" | "component add")
	for word in "${@:3}"; do
		[[ $word == --toolchain ]] && break
		[[ $word =~ ^(-.*|$host|cargo|rustc|rust-(std|src|docs)|(clippy|rustfmt|llvm-tools)(-preview)?)$ ]] && continue
		echo "error: SAG's Rust has no $1 $word" >&2
		exit 1
	done
	;;
"update "* | "install "* | "default "* | "toolchain "* | "override "* | "set "* | "self "* | "check "*) echo "sag: rustup $*: passed over; $name is in use" >&2 ;;
*)
	echo "error: SAG's stand-in for rustup has no command $1" >&2
	exit 1
	;;
esac
